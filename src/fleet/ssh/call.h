/* Cordon on another host, through the system's ssh.
 *
 * The user's ssh config applies, host keys are checked and nothing ever prompts. Calls share one connection. What the
 * remote shell reads is constant: the program's path, its arguments and its input all travel as data. */
#pragma once

#include "os/loop.h"
#include "policy/ssh_hosts.h"

enum { SSH_MAX_OUTPUT_BYTES = 16 << 20 };

struct ssh_request {
    const char *const *arguments; /* of `cordon`, from the verb on; there CORDON_HOST is "local" */
    const struct buffer *input;   /* its stdin; may be NULL */
    uint64_t timeout_ms;          /* for all of it; 0 for the host's `timeout`, which also bounds getting there */
};

struct ssh_reply {
    /* The exit status; or a negative code, with `error`. CORDON_ERROR_UNAVAILABLE: the host cannot be reached, or was
     * lost. CORDON_ERROR_NOT_FOUND: it has no Cordon. CORDON_ERROR_PROTOCOL: it has one of another protocol. */
    int status;
    cordon_error error;
    struct buffer output, errors; /* untrusted; of stderr, only the end */
};

void ssh_reply_free(struct ssh_reply *reply);

struct ssh_call;

/* Does not block. `done` is called once, from the loop, with `reply` filled in; it may free the call. `host` and
 * `reply` must outlive the call, and the request need not. A production host is refused. */
struct ssh_call *ssh_call_start(struct loop *loop, const struct host *host, const struct ssh_request *request,
                                struct ssh_reply *reply, void (*done)(void *owner), void *owner, cordon_error *error);
/* Gives up on one that is under way. Accepts NULL. */
void ssh_call_free(struct ssh_call *call);
/* Runs a SHELL_LINE in place of Cordon, and blocks until it has ended. Returns reply->status. */
int ssh_call_script(const struct host *host, const char *line, const struct buffer *input, uint64_t timeout_ms,
                    struct ssh_reply *reply);
