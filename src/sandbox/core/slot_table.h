/* The keeper's record of the guest's slots. One that has nothing left in it serves the next command, so that an exec
 * costs neither a fork of the guest nor a new cgroup. */
#pragma once

#include "sandbox/keeper.h"

struct slot {
    struct slot *next;
    uint32_t id;
    struct cgroup *cgroup; /* its own; NULL in a one-shot sandbox, or where there are none */
    struct job *job;
    uint32_t commands_sent;
    bool known_to_guest;
    bool spent; /* not to be used again */
};

struct slot *slot_acquire(struct keeper *keeper, struct job *job, cordon_error *error);
/* Adds the descriptors by which a new slot's processes join the limits. */
int slot_add_join_fds(struct keeper *keeper, const struct slot *slot, struct message *message, cordon_error *error);
/* Its job has no process left. */
void slot_release(struct keeper *keeper, struct slot *slot);
/* The guest's process for it has gone, or the guest itself. Kills what its cgroup still holds. */
void slot_forget(struct keeper *keeper, struct slot *slot);
struct slot *slot_find(const struct keeper *keeper, uint32_t id);

/* The cgroup that holds the slot's commands, or NULL. */
struct cgroup *slot_cgroup(const struct keeper *keeper, const struct slot *slot);
/* Of the slot where that can be told apart, and otherwise of the whole sandbox. */
struct usage slot_usage(struct keeper *keeper, const struct slot *slot);
