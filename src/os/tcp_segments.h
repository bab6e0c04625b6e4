/* Raw sockets that see single TCP segments in a sandbox's network, and can refuse a connection there. */
#pragma once

#include "base/address.h"

enum { SEGMENTS_IPV4, SEGMENTS_IPV6, SEGMENT_FAMILIES };

/* No client's packets start out with so many hops left, unless it asks for that. */
enum { HOP_LIMIT_MAX = 255 };

enum segment_kind {
    SEGMENT_OPENING, /* a client's SYN, with fewer hops left than HOP_LIMIT_MAX */
    SEGMENT_REFUSAL, /* the kernel's answer to one that nobody listens for */
};

struct segment {
    struct endpoint from, to;
    uint32_t sequence;
};

/* Opens the sockets in the current network namespace, with -1 for a family that cannot be watched. Needs CAP_NET_RAW
 * there, and allocates nothing. */
void segments_open(enum segment_kind kind, int sockets[SEGMENT_FAMILIES]);
/* False if none is waiting. */
bool segment_read(int socket, struct segment *segment);
/* Makes the connect that sent `opening` fail with ECONNREFUSED. This is not seen as a SEGMENT_REFUSAL. */
void segment_refuse(int socket, const struct segment *opening);
