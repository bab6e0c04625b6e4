/* The caller's way to a keeper on another host, or to the clerk there. */
#pragma once

#include "base/json.h"
#include "fleet/wire/protocol.h"
#include "protocol/file_api.h"

#include <errno.h>

enum { LINK_CALLER_FD = 3 };

/* Returns at once with a socket, on which a host that cannot be reached shows as a failed request. It never stays
 * silent for longer than the host is known to be alive. A NULL `id` leads to the clerk. */
int link_open(const char *host, const char *id, cordon_error *error);

/* Whether a failure is the link's own, and not the host's word. */
static inline bool link_was_lost(const cordon_error *error)
{
    return error->system_errno == EHOSTUNREACH;
}

/* Hears REMOTE_NOTICE. */
struct listener {
    void (*tell)(void *owner, const char *text);
    void *owner;
};

int clerk_open(const char *host, struct files_link *link, cordon_error *error);
/* Waits for the end of a request. `listener` and `answer` may be NULL. */
int clerk_await(struct files_link *link, const struct listener *listener, json_t **answer, cordon_error *error);
/* Asks for a tree, which is then to be received. */
int clerk_fetch(struct files_link *link, const char *id, const char *label, const char *name, cordon_error *error);
int clerk_release(struct files_link *link, const char *id, const struct listener *listener, cordon_error *error);
