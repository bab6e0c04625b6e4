/* The session's commands, and the calls that wait for them.
 *
 * A command may outlast its call, which then answers with the output so far and the command's id. A later call waits
 * for it again under that id, and gets the output that is new. */
#pragma once

#include "apps/mcp/command_output.h"
#include "apps/mcp/request.h"
#include "apps/mcp/shell.h"

#define WAIT_TO_THE_END UINT64_MAX

struct running {
    struct running *next;
    struct mcp_session *session;
    uint64_t id;
    char *title; /* the start of its text */
    bool is_background, was_stopped;
    bool is_known; /* the model has been given its id */
    uint64_t started_ms;

    struct capture *capture; /* NULL once it has ended */
    struct watch watch;
    struct shell_run shell;
    struct command_output output;

    /* Once it has ended. */
    int status;
    struct buffer notes;
    bool was_denied;

    /* The call that waits, or NULL. */
    struct request *waiter;
    bool wants_all_output, is_stopping;
    struct timer wait_over, progress;
    uint64_t last_progress_ms;
};

/* Follow it with commands_wait. */
struct running *commands_start(struct mcp_session *session, const struct shell_command *command, cordon_error *error);
struct running *commands_find(const struct mcp_session *session, uint64_t id, cordon_error *error);

/* Answers `request` when the command ends, or after `wait_ms`. A call that was waiting before is answered now. */
void commands_wait(struct running *running, struct request *request, uint64_t wait_ms, bool from_start);
/* Kills it, and answers `request` once it has ended. */
int commands_stop(struct running *running, struct request *request, cordon_error *error);

/* Kills those that still run. No call may be waiting. */
void commands_free_all(struct mcp_session *session);
