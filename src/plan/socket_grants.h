/* The host's Unix sockets that a plan lets through. Each has an entry of ORIGIN_SOCKET in the view, which the keeper
 * points at a socket of its forwarder's: see network/unix/forwarder.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#define SSH_AGENT_INSIDE "/run/cordon/ssh-agent"

enum { SOCKET_GRANTS_MAX = 64 };

struct socket_grant {
    char *path;   /* inside */
    char *source; /* on the host, with no link on the way */
    struct stat status;
    bool is_ssh_agent; /* only ever reached through the filter */
    bool is_stream;
    bool is_in_writable_folder; /* so a command could give its name to another */
};

struct socket_grants {
    struct socket_grant *items;
    size_t count;
};

/* Copies the strings. False when out of memory. */
bool socket_grants_add(struct socket_grants *grants, struct socket_grant grant);
void socket_grants_free(struct socket_grants *grants);
