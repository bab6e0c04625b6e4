/* One ssh process, from its start to the far end's greeting and on to its exit. */
#pragma once

#include "fleet/wire/protocol.h"
#include "os/loop.h"
#include "policy/ssh_hosts.h"

/* A remote command line. The account's shell may be any, so it only starts sh; `script` has no single quote. */
#define SHELL_LINE(script) "exec /bin/sh -c '" script "'"
/* For a script that does not start Cordon, and so must print the greeting itself. */
#define SHELL_GREETING "echo; echo " REMOTE_GREETING REMOTE_VERSION "; "

struct ssh_session;

/* Either may free the session. */
struct ssh_session_handler {
    /* The far end has greeted. The two sockets become the owner's. */
    void (*greeted)(void *owner, int read_fd, int write_fd);
    /* `status` is the command's, or a negative code with `cause`: see struct ssh_reply. */
    void (*ended)(void *owner, int status, const cordon_error *cause);
};

/* `line` is a SHELL_LINE, or NULL for Cordon. `opening` is a few bytes that go out without waiting for the greeting. */
struct ssh_session *ssh_session_start(struct loop *loop, const struct host *host, const char *line,
                                      const struct buffer *opening, const struct ssh_session_handler *handler,
                                      void *owner, cordon_error *error);
/* Copies of the two sockets before the greeting, for sending ahead; nothing is to be read until it has come. False
 * unless a shared connection is up and the session cannot have to start again. */
bool ssh_session_dup_early(const struct ssh_session *session, int *read_fd, int *write_fd);
/* The end of what ssh and the command wrote to stderr. */
const struct buffer *ssh_session_errors(const struct ssh_session *session);
/* Ends ssh, if it still runs. Accepts NULL. */
void ssh_session_free(struct ssh_session *session);

/* Sets and returns CORDON_ERROR_UNAVAILABLE, for a host that has been silent for this long. */
int ssh_session_fail_silent(const struct host *host, uint64_t timeout_ms, cordon_error *error);
