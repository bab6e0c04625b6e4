/* The private folders of a sandbox that this host cannot see into, such as a container's. They travel through the guest
 * as trees (protocol/tree.h), by way of a folder here. What is mounted within one is no part of it. */
#pragma once

#include "providers/written_trees.h"
#include "sandbox/core/file_task.h"

/* The owner fills in the first group, and zeroes the rest. */
struct guest_trees_fetch {
    struct keeper *keeper;
    int folder; /* the copies are made in it, until guest_trees_remove */
    struct written_trees *trees;
    void (*done)(void *owner, const cordon_error *failure);
    void *owner;

    size_t index; /* in the view */
    struct timer step;
    struct file_task task;
    bool is_running;
    int status;
    cordon_error failure;
};

/* For a sandbox that its guest holds still. `done` comes from the loop. */
void guest_trees_fetch(struct guest_trees_fetch *fetch);
/* Calls off a fetch that is under way, and removes the copies. Does nothing for one that has not started. */
void guest_trees_remove(struct guest_trees_fetch *fetch);

/* Sends the restored snapshot's to a new guest. It turns the loop. */
int guest_trees_send(struct keeper *keeper, cordon_error *error);
