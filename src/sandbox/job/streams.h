/* All the relays of one command: its stdio, its terminal and the further descriptors that it keeps. Counts their output
 * against the limit, and flushes them at the command's end. stream_setup.h connects them. */
#pragma once

#include "sandbox/job/stream_relay.h"

/* The first three relays are enum cordon_stream's. Those of the kept descriptors follow these. */
enum { RELAY_TERMINAL_INPUT = 3, RELAY_TERMINAL_OUTPUT, RELAY_COUNT };

/* The owner fills in the first group. */
struct streams {
    const struct keeper *keeper;
    uint64_t output_limit_bytes;
    uint32_t counted; /* a bit for each relay whose output counts against it */
    void (*hash)(void *owner, int relay, const char *bytes, size_t size); /* optional; not for kept descriptors */
    void (*error_bytes)(void *owner, const char *bytes, size_t size);     /* those of `errors` that the loop sees */
    void (*over_limit)(void *owner);
    void (*flushed)(void *owner);
    void *owner;

    struct stream_relay *relays;
    size_t relay_count;
    struct stream_relay *errors; /* the one that carries stderr, alone or not; or NULL */
    uint64_t output_bytes;
    int write_errno; /* why output was lost, other than by its reader's closing */
    bool flushing, detached;
    struct timer stall;
    unsigned quiet_ticks;
};

/* Sets up the next of `relays`, for which there must be room. Takes `outer`. */
struct stream_relay *streams_add_relay(struct streams *streams, bool output, int outer);

/* The command has ended: passes on the output that is waiting, and then calls `flushed`, perhaps at once, which must
 * only take note. */
void streams_flush(struct streams *streams);
/* Lets go of the caller's side. With `keep_reading`, what the command left running can still write. */
void streams_leave(struct streams *streams, bool keep_reading);
void streams_free(struct streams *streams);
