/* Runs a command as if in a shell that lasts. No process does last: one that did would be lost to `exit`, to a timeout
 * or to a stray quote, would run one command at a time, and would stand in the way of an undo. See shell_state.h. */
#pragma once

#include "apps/common/capture.h"
#include "apps/mcp/session.h"

struct shell_command {
    const char *shell_name; /* NULL for the default one */
    const char *text;
    const char *cwd;         /* for this command alone, or NULL */
    const json_t *input;     /* a string, or NULL */
    const json_t *timeout_s; /* a number, or NULL for the default */
    bool is_background;      /* it lasts as long as its `&` jobs do, and changes nothing of the shell */
};

/* One command's tie to its shell. */
struct shell_run {
    struct mcp_session *session;
    struct shell *shell;
    bool follows_directory;
    int pipe; /* on which the reports come */
    struct watch watch;
    struct buffer reports;
};

const char *shell_choose_program(const struct mcp_session *session);

/* `run` must stay in place until shell_run_free, which follows a failure too. */
struct capture *shell_start(struct mcp_session *session, const struct shell_command *command, struct shell_run *run,
                            cordon_error *error);
/* Keeps what the command changed of its shell, and appends what the model should know of that. */
void shell_finish(struct shell_run *run, const cordon_result *result, struct buffer *notes);
void shell_run_free(struct shell_run *run);
void shell_free_all(struct mcp_session *session);

/* The command's own text, from the words that a step was recorded under. */
const char *shell_command_of(const char *step_command);
