/* Joins two stream sockets, both ways, with back-pressure. An end of file is passed on as a half-close and a failure as
 * a reset. */
#pragma once

#include "base/buffer.h"
#include "os/loop.h"

/* What all relays share. Zeroed but for `loop` is ready. */
struct relay_pool {
    struct loop *loop;
    bool splices; /* rather than copies, which can block: see network/splicer.h */
    /* Over one epoll instance, so that idle connections do not slow each turn of the loop. */
    struct watch watch;
    uint64_t bytes_moved;
};

/* After every relay has been stopped. */
void relay_pool_close(struct relay_pool *pool);

enum { RELAY_BULK_BYTES = 8 << 20 };

enum inspection { INSPECTION_WANTS_MORE, INSPECTION_PASSED, INSPECTION_FAILED };

/* One socket, and the direction that reads from it. */
struct flow {
    struct relay *relay;
    int from, to;
    uint32_t watched;    /* the events of `from` that the pool knows of */
    struct buffer first; /* goes out before anything else */
    int pipe[2];         /* for splicing, if there is one */
    size_t piped_bytes;
    bool has_pipe, needs_room, ended;
};

struct relay {
    /* Optional. Sees all that has come from inside so far, none of which goes out before it has passed. */
    enum inspection (*inspect)(void *owner, struct cursor bytes);
    /* From the loop. Stop the relay from here, and close the sockets. */
    void (*done)(void *owner, bool failed);
    /* Optional. From the loop, after each RELAY_BULK_BYTES, and only when no byte is held back or has yet to be
     * inspected. So the relay may be stopped from here, and another started on the same sockets. */
    void (*busy)(void *owner);
    void *owner;
    /* The rest is the relay's. */
    uint64_t bulk_bytes;
    struct relay_pool *pool;
    struct flow outward, inward;
};

/* The sockets stay the caller's. `greeting` was read from outside already; it is taken, or NULL. */
int relay_start(struct relay *relay, struct relay_pool *pool, int inside, int outside, struct buffer *greeting);
/* Safe on a zeroed relay. */
void relay_stop(struct relay *relay);

/* The value of an option of SOL_SOCKET, or -1. */
int socket_option(int fd, int name);
/* Makes the socket's peer see a failure, rather than an orderly end, when it is closed. */
void socket_doom(int fd);
/* The same, and closes it. */
void socket_reset(int *fd);
