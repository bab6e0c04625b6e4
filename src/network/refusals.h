/* Reports connections that the sandbox's own kernel refuses because nothing listens: those to an address or a port
 * that is not allowed. They never reach the guest, so raw sockets in the sandbox's network watch for the resets. */
#pragma once

#include "os/loop.h"
#include "os/tcp_segments.h"

/* Zeroed is not watching. */
struct refusals {
    void (*refused)(void *owner, const struct endpoint *dialled);
    void *owner;
    struct watch watches[TCP_FAMILY_COUNT];
};

/* Takes the sockets, which see each TCP_SEGMENT_RESET. */
void refusals_watch(struct refusals *refusals, struct loop *loop, const int sockets[TCP_FAMILY_COUNT]);
/* A reset is queued here before the client is told, so this reports every refusal that a client knows of. */
void refusals_catch_up(struct refusals *refusals);
void refusals_close(struct refusals *refusals);
