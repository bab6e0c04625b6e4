/* Looks names up on the host without blocking the loop. getaddrinfo cannot be cancelled, and loads the host's name
 * service modules into whichever process calls it, so each look-up is a short-lived process: cordon-lookup. That
 * writes a string, empty on success and otherwise the cause, and then an endpoint for each address. */
#pragma once

#include "os/loop.h"
#include "policy/network_verdict.h"

enum { RESOLVER_MAX_RUNNING = 8, RESOLVER_TIMEOUT_S = 30, RESOLVER_CACHE_MS = 30 * 1000 };

struct addresses {
    struct address items[HOST_MAX_ADDRESSES];
    size_t count;
};

/* Zeroed but for `loop` is ready. It keeps an entry for each name, so its user bounds their number. */
struct resolver {
    struct loop *loop;
    struct resolver_entry *entries;
    size_t running;
};

struct resolver_query {
    /* From the loop. `failure` is NULL, or says why there is no address. */
    void (*answered)(void *owner, const struct addresses *addresses, const char *failure);
    void *owner;
    /* The rest is the resolver's. Zeroed is not started. */
    struct resolver_query *next, **link;
};

/* False when out of memory. */
bool resolver_start(struct resolver *resolver, struct resolver_query *query, const char *name);
void resolver_cancel(struct resolver_query *query);
/* Kills the look-ups that still run. Every query must have been answered or cancelled. */
void resolver_close(struct resolver *resolver);
