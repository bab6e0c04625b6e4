/* A slot: runs one command at a time, and tells the keeper when it starts, stops and ends. */
#pragma once

#include "guest/guest.h"
#include "os/reaper.h"
#include "protocol/channel.h"

/* How long the sandbox has been frozen, which counts towards no deadline. It is in shared memory, since a message would
 * reach a frozen slot only after its timer. */
struct frozen_time {
    _Atomic uint64_t total_ms; /* without the present freeze */
    _Atomic bool is_frozen;
};

struct slot {
    struct loop *loop;
    struct channel *channel;
    struct reaper *reaper;
    const struct command_walls *walls;
    bool one_shot;
    uint32_t id;
    pid_t pid;    /* of the command, or 0 */
    int terminal; /* its slave, or -1 */
    bool ended;   /* and not yet reported */
    bool has_leftovers;
    int wait_status;
    uint64_t cpu_before_us;
    const struct frozen_time *frozen; /* NULL in a one-shot sandbox */
    uint64_t due_ms;                  /* the command's deadline, less the frozen time; or 0 */
    struct timer deadline, leftover_check;
};

/* Serves a message of RANGE_COMMAND, or GUEST_THAW. */
int slot_handle(struct slot *slot, struct message *message, cordon_error *error);
/* For the reaper. */
void slot_child_changed(void *owner, pid_t pid, int wait_status);
/* Tells the keeper what the children's changes came to. Call after each turn of the loop. */
void slot_report(struct slot *slot);
