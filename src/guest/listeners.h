/* The guest's listening sockets for connections that lead outward. */
#pragma once

#include "base/address.h"
#include "os/tcp_segments.h"
#include "protocol/channel.h"

enum { LISTENERS_MAX = 4096 };

struct listeners {
    struct loop *loop;
    struct channel *channel;
    int poller; /* a poll set, so that a turn of the loop costs the same for any number of them */
    struct watch watch;
    struct timer pause;
    struct endpoint *endpoints;
    size_t count;
    bool drops_syns[TCP_FAMILY_COUNT]; /* see handshakes.h */
};

int listeners_open(struct listeners *listeners, struct loop *loop, struct channel *channel, cordon_error *error);
/* Does nothing if the endpoint is served already. A failure is told to the gate. */
bool listeners_add(struct listeners *listeners, const struct endpoint *endpoint);
/* Whether one of them takes a whole family's addresses on this port. */
bool listeners_cover_port(const struct listeners *listeners, uint16_t port);
/* Whether one of them is for this endpoint, or for its whole family. */
bool listeners_cover(const struct listeners *listeners, const struct endpoint *endpoint);
void listeners_catch_up(struct listeners *listeners);

/* A socket that does not block, bound beside any listener for the endpoint; else -1. */
int listeners_socket_at(const struct endpoint *endpoint, int type);
/* The same, listening if it is a stream; else -1, with the failure told to the gate. */
int listeners_bind(struct listeners *listeners, const struct endpoint *endpoint, int type);
/* Whether a descriptor that was just opened leaves enough for the guest to start commands with. */
bool listeners_may_keep(int newest);
