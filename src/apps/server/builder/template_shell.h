/* Runs a template's commands in a sandbox, with its user, folder and environment: for a build, or for a new sandbox. */
#pragma once

#include "apps/server/core/request.h"
#include "apps/server/templates/build_log.h"

struct shell {
    struct request *request; /* whose sandbox it is. It fails there */
    const json_t *settings;
    struct build_log *log; /* or NULL */
    uint64_t deadline_ms;
    struct buffer last_output; /* for the message of a failure */
};

void template_shell_free(struct shell *shell);

/* `argv` as `user`, or with NULL as the settings' user. */
cordon_command *template_shell_command(struct shell *shell, const char *const *argv, const char *user);
/* Shell text, as E2B runs it. */
cordon_command *template_shell_text_command(struct shell *shell, const char *text, const char *user);
/* Takes `command`, which may be NULL after a failure. Returns its status; unless that is 0, the request's error also
 * says what happened. With `answer`, its stdout goes there and not into the log. */
int template_shell_run(struct shell *shell, cordon_command *command, struct buffer *answer);

/* Leaves the settings' start command running, and returns once their ready command has succeeded. */
int template_shell_start(struct shell *shell);
