/* A slot: runs one command at a time, and tells the keeper when it starts, stops and ends. */
#pragma once

#include "guest/guest.h"
#include "os/reaper.h"
#include "protocol/channel.h"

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
    struct timer deadline, leftover_check;
};

/* Serves a message of RANGE_COMMAND. */
int slot_handle(struct slot *slot, struct message *message, cordon_error *error);
/* For the reaper. */
void slot_child_changed(void *owner, pid_t pid, int wait_status);
/* Tells the keeper what the children's changes came to. Call after each turn of the loop. */
void slot_report(struct slot *slot);
