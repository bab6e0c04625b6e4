/* The caller's side of a command: the same for a one-shot sandbox and a long-lived one. */
#pragma once

#include "base/json.h"
#include "protocol/guest.h"
#include "client/outcome.h"

struct cordon_command {
    struct command wire; /* a stream that is STREAM_NULL here has no descriptor yet, and gets its default */
    int fds[3];          /* borrowed, or -1 */
    struct buffer input;
    bool has_input;
    char *receipt_path;
    dev_t terminal_device; /* the caller's terminal that the command's is joined to, or 0 */
    /* For a keeper that has no thread of its own yet: called while a large command fills the socket. */
    void (*let_keeper_read)(void *context);
    void *keeper_context;
    const cordon_policy *policy; /* borrowed, for its receipt and label; or NULL */
    void (*before_start)(void);  /* optional: the sandbox is ready, and the command about to be sent */
    void (*after_start)(void);   /* optional: a one-shot command has been sent, and its keeper has no thread yet */
};

struct cordon_result {
    json_t *fields;
    char *json, *receipt;
    struct buffer output[2];
};

/* Sends the command to the keeper behind `socket`, which it takes. For a detached one, waits until it has started. */
cordon_exec *exec_begin(int socket, const cordon_command *command, cordon_error *error);

/* The same for a long-lived sandbox's keeper, which is watched in case it stops answering. */
cordon_exec *exec_begin_in(const cordon_sandbox *sandbox, int socket, const cordon_command *command,
                           cordon_error *error);

/* Sets what cordon_exec_text gives for a name. Takes `text`. */
void exec_describe(cordon_exec *exec, const char *name, char *text);

/* What is left to do here when a command on another host has ended. */
struct epilogue {
    void (*conclude)(void *owner, json_t *result); /* before the result is given or signed */
    void (*release)(void *owner);                  /* when the exec is freed */
    void *owner;
};
void exec_set_epilogue(cordon_exec *exec, const struct epilogue *epilogue);

/* Waits for the next news of a command with job control. Returns the signal that stopped it, or 0 once it has ended
 * and cordon_exec_wait will not block. */
int exec_next_stop(cordon_exec *exec, cordon_error *error);
int exec_signal_group(cordon_exec *exec, int signal_number, cordon_error *error);
int exec_resume(cordon_exec *exec, bool foreground, cordon_error *error);

/* The result, with its receipt, of a command for which cordon_exec_wait or exec_next_stop has failed. */
cordon_result *exec_failure(cordon_exec *exec, const cordon_error *cause);

/* Takes `fields`. */
cordon_result *result_from_fields(json_t *fields, cordon_error *error);
/* The result of a command that never started: "refused" or "failed", by the code. */
cordon_result *result_from_error(const cordon_error *cause);
