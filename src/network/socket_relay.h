/* Joins two stream sockets, both ways, with back-pressure. An end of file is passed on as a half-close and a failure as
 * a reset. */
#pragma once

#include "base/buffer.h"
#include "os/loop.h"
#include "os/splice_pipe.h"

/* What all relays share. Zeroed but for `loop` is ready. */
struct socket_relay_pool {
    struct loop *loop;
    bool splices; /* rather than copies, which can block: see network/splicer.h */
    /* Over one poll set, so that idle connections do not slow each turn of the loop. */
    struct watch watch;
    uint64_t bytes_moved;
};

/* After every relay has been stopped. */
void socket_relay_pool_close(struct socket_relay_pool *pool);

enum { SOCKET_RELAY_BULK_BYTES = 8 << 20 };

enum inspection { INSPECTION_WANTS_MORE, INSPECTION_PASSED, INSPECTION_FAILED };

/* One socket, and the direction that reads from it. */
struct socket_flow {
    struct socket_relay *relay;
    int from, to;
    unsigned watched;        /* the events of `from` that the pool knows of */
    struct buffer first;     /* goes out before anything else */
    struct splice_pipe pipe; /* closed if the flow is copied */
    bool needs_room, ended;
};

struct socket_relay {
    /* Optional. Sees all that has come from inside so far, none of which goes out before it has passed. */
    enum inspection (*inspect)(void *owner, struct cursor bytes);
    /* From the loop. Stop the relay from here, and close the sockets. */
    void (*done)(void *owner, bool failed);
    /* Optional. From the loop, after each SOCKET_RELAY_BULK_BYTES, and only when no byte is held back or has yet to be
     * inspected. So the relay may be stopped from here, and another started on the same sockets. */
    void (*busy)(void *owner);
    void *owner;
    /* The rest is the relay's. */
    uint64_t bulk_bytes;
    struct socket_relay_pool *pool;
    struct socket_flow outward, inward;
};

/* The sockets stay the caller's. `received` was read from outside already; it is taken, or NULL. */
int socket_relay_start(struct socket_relay *relay, struct socket_relay_pool *pool, int inside, int outside,
                       struct buffer *received);
/* Safe on a zeroed relay. */
void socket_relay_stop(struct socket_relay *relay);
