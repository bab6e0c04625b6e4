/* The sandbox's name server, over UDP and TCP. It asks the gate about each name, and listens on an allowed name's
 * address before it gives that address out. */
#pragma once

#include "guest/listeners.h"
#include "protocol/gate.h"

struct stub_resolver {
    struct listeners *listeners;
    int datagrams, streams;
    struct watch datagram_watch, stream_watch;
    struct timer stream_pause;
    size_t client_count;
    struct lookup *first, **last; /* waiting for the gate, which answers in order */
    size_t lookup_count;
    uint32_t last_id;
    struct known_name *known; /* allowed, and listened for on every port */
    size_t known_count;
};

/* For a zeroed one. Begins with UDP alone, in the fewest system calls, since most sandboxes never look a name up. */
bool stub_resolver_stand_by(struct stub_resolver *stub, struct listeners *listeners);
/* For one that is zeroed or stands by. A failure to listen is told to the gate. */
void stub_resolver_open(struct stub_resolver *stub, struct listeners *listeners);
/* From now on the gate is asked about each name again. */
void stub_resolver_forget(struct stub_resolver *stub);
/* Takes a GATE_ANSWER. */
int stub_resolver_answer(struct stub_resolver *stub, struct message *message, cordon_error *error);
