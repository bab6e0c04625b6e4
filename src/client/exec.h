/* The caller's side of a command: the same for a one-shot sandbox and a long-lived one.
 *
 * All of the client layer runs in the caller's process, with the caller's privileges. It speaks to a keeper over a Unix
 * socket, behind which is a thread of this process (one-shot), a process of its own (long-lived), or the cordon-link
 * helper (another host). A keeper on this host is trusted. One on another host is not, nor is what any keeper passes on
 * from inside the sandbox. */
#pragma once

#include "client/command.h"
#include "client/result.h"

/* Sends the command to the keeper behind `socket`, which it takes. For a detached one, waits until it has started. */
cordon_exec *exec_begin(int socket, const cordon_command *command, cordon_error *error);

/* Sets what cordon_exec_text gives for a name. Takes `text`. */
void exec_set_text(cordon_exec *exec, const char *name, char *text);

/* What is left to do here when a command on another host has ended. */
struct exec_hooks {
    void (*ended)(void *owner, json_t *result); /* before the result is given or signed */
    void (*release)(void *owner);               /* when the exec is freed */
    void *owner;
    void (*recorded)(void *owner, const char *id); /* while it runs: see CALLER_RECORDED */
};
void exec_set_hooks(cordon_exec *exec, const struct exec_hooks *hooks);

/* The fields of a result that has come and has not been given yet, for a last change; or NULL. */
json_t *exec_fields(cordon_exec *exec);

/* Waits until a command with job control stops or ends. Returns the signal that stopped it, or 0 once it has ended and
 * cordon_exec_wait will not block. With tell_denials it may return EXEC_WANTS_TERMINAL, which exec_free_terminal
 * answers, or EXEC_GOES_ON, which needs nothing. */
enum { EXEC_WANTS_TERMINAL = 0x100, EXEC_GOES_ON };
int exec_next_stop(cordon_exec *exec, cordon_error *error);
int exec_signal_group(cordon_exec *exec, int signal_number, cordon_error *error);
int exec_free_terminal(cordon_exec *exec, cordon_error *error);
int exec_resume(cordon_exec *exec, bool foreground, cordon_error *error);

/* The result, with its receipt, of a command for which cordon_exec_wait or exec_next_stop has failed. */
cordon_result *exec_failure(cordon_exec *exec, const cordon_error *cause);
