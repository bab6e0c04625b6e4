/* The slot processes of a long-lived sandbox: forking them, and carrying messages between them and the keeper. */
#pragma once

#include "guest/guest.h"
#include "protocol/channel.h"

struct slots {
    struct loop *loop;
    struct channel *channel;
    const struct command_walls *walls;
    struct slot_process *first;
    uint32_t last_id;
    uint64_t held_since_ms; /* or 0 */
};

/* Passes a message of RANGE_COMMAND to its slot, which a command with a new id starts. */
int slots_route(struct slots *slots, struct message *message, cordon_error *error);
/* For the reaper. */
void slots_child_changed(void *owner, pid_t pid, int wait_status);

/* From the one until the other their commands' deadlines stand still, and a slot that stops stays so. */
void slots_hold(struct slots *slots);
void slots_release(struct slots *slots);
/* Returns how many pids it gave. */
size_t slots_list(const struct slots *slots, pid_t *pids, size_t room);
