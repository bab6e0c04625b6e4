/* What is observed of one command, for its receipt and its energy budget: the digests of its streams, the devices that
 * it was seen to use, and its energy. A command with neither has no witness, and every function accepts NULL. */
#pragma once

#include "os/loop.h"
#include "sandbox/metering/energy.h"

/* The first three are enum cordon_stream's. */
enum witness_stream {
    WITNESS_STDIN,
    WITNESS_STDOUT,
    WITNESS_STDERR,
    WITNESS_TERMINAL_INPUT,
    WITNESS_TERMINAL_OUTPUT,
    WITNESS_STREAM_COUNT
};

struct witness_request {
    struct loop *loop; /* NULL samples at the end only */
    struct energy_request energy;
    bool hashes;
    const uint8_t *streams; /* an enum stream_kind for each of stdio, read at the end; NULL if all are relayed */
    bool has_terminal;

    /* Of the whole tree since the witness was opened, or -1. */
    int64_t (*cpu_us)(void *owner);
    /* Once, from the loop. */
    void (*budget_spent)(void *owner);
    void *owner;
};

struct witness;

struct witness *witness_open(const struct witness_request *request, cordon_error *error);
void witness_close(struct witness *witness);

/* Where to look for devices in use: a process on the host, alone or with all beneath it. */
void witness_watch(struct witness *witness, pid_t pid, bool descendants);
/* Bytes that were passed on. */
void witness_see(struct witness *witness, enum witness_stream stream, const void *bytes, size_t size);
/* Takes a last sample, and adds "devices", "energy" and, if it hashes, "streams". The budget still holds afterwards,
 * for what the command left running. -1 when out of memory. */
int witness_report(struct witness *witness, json_t *result);
