/* Connects to the first of some addresses that answers. The attempts overlap, so that a family that is broken on this
 * host costs a moment rather than a timeout. */
#pragma once

#include "network/resolver.h"

enum { DIAL_MAX_ATTEMPTS_AT_ONCE = 4, DIAL_STAGGER_MS = 250 };

struct dial_attempt {
    struct dial *dial; /* NULL while unused */
    int fd;
    struct watch watch;
};

struct dial {
    /* From the loop, with the dial stopped: a socket that does not block and is the owner's, or -1 and an errno. */
    void (*done)(void *owner, int socket, int cause);
    void *owner;
    /* The rest is the dial's. */
    struct loop *loop;
    struct addresses untried;
    uint16_t port;
    int cause;
    bool last_was_ipv4;
    struct dial_attempt attempts[DIAL_MAX_ATTEMPTS_AT_ONCE];
    struct timer stagger;
};

void dial_start(struct dial *dial, struct loop *loop, const struct addresses *addresses, uint16_t port);
/* Safe on a zeroed dial. */
void dial_stop(struct dial *dial);
