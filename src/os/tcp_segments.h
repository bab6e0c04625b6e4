/* Raw sockets that see single TCP segments in a sandbox's network, and can refuse a connection there. */
#pragma once

#include "base/address.h"

enum tcp_family { TCP_FAMILY_IPV4, TCP_FAMILY_IPV6, TCP_FAMILY_COUNT };

enum tcp_segment_kind {
    TCP_SEGMENT_SYN,   /* a client's, unless it has asked for the highest hop limit */
    TCP_SEGMENT_RESET, /* the kernel's answer to a SYN that nobody listens for */
};

struct tcp_segment {
    struct endpoint from, to;
    uint32_t sequence;
};

static inline enum tcp_family tcp_family_of(const struct address *address)
{
    return address_is_ipv4(address) ? TCP_FAMILY_IPV4 : TCP_FAMILY_IPV6;
}

/* Opens the sockets in this process's network, with -1 for a family that cannot be watched. Needs the right to open
 * raw sockets there, and allocates nothing. */
void tcp_segments_open(enum tcp_segment_kind kind, int sockets[TCP_FAMILY_COUNT]);
/* False if none is waiting. */
bool tcp_segments_read(int socket, struct tcp_segment *segment);

/* Makes a listener drop each TCP_SEGMENT_SYN, which the kernel then neither answers nor refuses. -1 with errno. */
int tcp_segments_drop_syns(int listener, enum tcp_family family);
/* The address that a socket connects to in order to answer `syn`. Returns its size. */
socklen_t tcp_segments_sender(const struct tcp_segment *syn, union socket_address *out);
/* Makes the connect that sent `syn` fail with ECONNREFUSED. This is not seen as a TCP_SEGMENT_RESET. */
void tcp_segments_refuse(int socket, const struct tcp_segment *syn);
