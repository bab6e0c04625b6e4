/* The keeper's side of a connection that runs commands. */
#pragma once

#include "sandbox/keeper.h"

/* The owner opens and closes the channel, and sets the first two members. */
struct caller {
    struct keeper *keeper;
    struct channel *channel;
    struct job *job;
    uint32_t request_id;
    /* With `hold`, the result is put in `held` for caller_send_result, and not sent at once. */
    bool hold;
    json_t *held;
};

/* Serves a message of RANGE_CALLER. */
int caller_handle(struct caller *caller, struct message *message, cordon_error *error);
/* The connection has ended: kills its command, if that still runs. */
void caller_leave(struct caller *caller);

void caller_send_result(struct caller *caller, json_t *result);

/* Reads a CALLER_EXEC into the arguments of keeper_start_job. Call command_free either way. */
int caller_read_exec(struct message *message, struct command *command, int fds[JOB_FD_COUNT], cordon_error *error);
