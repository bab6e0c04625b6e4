/* A tunnel's state, for tunnel.c and tunnel_checkpoint.c alone. */
#pragma once

#include "protocol/tunnel_streams.h"

/* A message that waits for its subject's streams, or behind one that does. */
struct waiting {
    struct waiting *next;
    struct message message;
    struct buffer body;
    struct marks marks;
};

struct queue {
    struct waiting *first;
    size_t count, bytes;
    bool incoming;
};

struct tunnel {
    struct loop *loop;
    struct timer settling;
    struct channel *local; /* NULL once closed */
    struct pump_end from, to;
    struct buffer input, output;
    struct message stand_ins; /* for the next message */
    struct tunnel_streams streams;
    struct queue inward, outward;
    int (*mode_of)(const struct message *message, size_t index);
    bool input_held, output_held;
    uint64_t received_bytes;
    cordon_error *failure;
};
