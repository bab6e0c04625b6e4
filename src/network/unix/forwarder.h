/* Lets a sandbox reach some of the host's Unix sockets.
 *
 *   command ── a socket of the forwarder's, mounted at the server's path ── cordon-sockets ── server
 *
 * cordon-sockets runs outside the sandbox as the caller, and connects anew for each client. So a server sees the
 * caller's own user, whichever the sandbox has on the host, and may be restarted. An ssh agent is passed only the
 * requests of agent_request.h. It is a process of its own because it takes descriptors from the sandbox, and closing
 * one of those can block. It ends when its keeper's socket does. */
#pragma once

#include "base/error.h"
#include "os/helper.h"

#include <stdbool.h>

struct forwarded_socket {
    const char *stand_in; /* where to listen, in a folder that is closed to other users */
    const char *server;   /* with no link on the way */
    int pinned;           /* the server's file, if no later one of that name may take its place; else -1 */
    bool is_ssh_agent;
};

/* Zeroed is stopped. */
struct forwarder {
    pid_t pid;
    int lifeline;
};

/* The stand-ins take connections as soon as this returns. The descriptors stay the caller's. */
int forwarder_start(struct forwarder *forwarder, const struct forwarded_socket *sockets, size_t count,
                    cordon_error *error);
/* For when the sandbox has ended. What it had sent gets FORWARDER_DRAIN_MS to reach its server. */
void forwarder_stop(struct forwarder *forwarder);

/* The process gets two arguments for each socket: its kind, and the server's path, which is "" for a pinned one. From
 * FORWARDER_FIRST_FD on it gets two descriptors for each: the listener, and the pinned file. */
#define FORWARDER_SSH_AGENT "ssh-agent"
#define FORWARDER_STREAM "stream"
enum { FORWARDER_FIRST_FD = HELPER_SOCKET_FD + 1, FORWARDER_MAX_SOCKETS = 64, FORWARDER_DRAIN_MS = 3000 };
