/* Leaves a client's connect unanswered until the gate has reached the server, so that it ends as it would outside,
 * whether it blocks or not.
 *
 * The kernel answers a SYN for a listener by itself, unless the packet has fewer hops left than the listener's
 * IP_MINTTL. With that at its highest, the listeners only keep SYNs from being refused, and the guest reads them from
 * raw sockets. If the server refuses, the guest sends the client a reset. If it accepts, the guest connects to the
 * client from the address that was dialled, and the two SYNs make one connection: TCP's simultaneous open. */
#pragma once

#include "guest/listeners.h"
#include "os/linux/tcp_segments.h"

struct handshakes {
    struct listeners *listeners;
    struct watch watches[SEGMENT_FAMILIES];
    int diagnostics; /* a sock_diag socket, or -1 */
    struct handshake *first;
    size_t count;
    uint32_t last_id;
    struct timer review;
};

/* Before the first listener is added. Takes the sockets, which see each SEGMENT_OPENING. In a family for which there is
 * only -1, the listeners accept clients at once. */
void handshakes_open(struct handshakes *handshakes, struct listeners *listeners, const int sockets[SEGMENT_FAMILIES]);
/* Takes a GATE_REACHED. */
void handshakes_answer(struct handshakes *handshakes, struct message *message);
/* Passes on the connections whose clients have been answered. */
void handshakes_catch_up(struct handshakes *handshakes);
