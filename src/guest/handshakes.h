/* Leaves a client's connect unanswered until the gate has reached the server, so that it ends as it would outside,
 * whether it blocks or not.
 *
 * The listeners drop each SYN, and so only keep it from being refused. The guest reads the SYNs from raw sockets
 * (os/tcp_segments.h). If the server refuses, the guest sends the client a reset. If it accepts, the guest connects to
 * the client from the address that was dialled, and the two SYNs make one connection: TCP's simultaneous open. */
#pragma once

#include "guest/listeners.h"
#include "os/tcp_segments.h"

struct handshakes {
    struct listeners *listeners;
    struct watch watches[TCP_FAMILY_COUNT];
    int diagnostics; /* from tcp_state_open */
    struct handshake *first;
    size_t count;
    uint32_t last_id;
    struct timer recheck;
};

/* Before the first listener is added. Takes the sockets, which see each TCP_SEGMENT_SYN. In a family for which there is
 * only -1, the listeners accept clients at once. */
void handshakes_open(struct handshakes *handshakes, struct listeners *listeners, const int sockets[TCP_FAMILY_COUNT]);
/* Takes a GATE_REACHED. */
void handshakes_answer(struct handshakes *handshakes, struct message *message);
/* Passes on the connections whose clients have been answered. */
void handshakes_catch_up(struct handshakes *handshakes);
