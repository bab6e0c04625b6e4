/* What is observed of one command, for its receipt and its energy budget: the digests of its streams, the devices that
 * it was seen to use, and its energy. A command with neither has no observer, and every function accepts NULL. */
#pragma once

#include "os/loop.h"
#include "sandbox/metering/energy.h"

/* The first three are enum cordon_stream's. */
enum observed_stream {
    OBSERVED_STDIN,
    OBSERVED_STDOUT,
    OBSERVED_STDERR,
    OBSERVED_TERMINAL_INPUT,
    OBSERVED_TERMINAL_OUTPUT,
    OBSERVED_STREAM_COUNT
};

struct observer_request {
    struct loop *loop; /* NULL samples at the end only */
    struct energy_request energy;
    bool hashes;
    const uint8_t *streams; /* an enum stream_kind for each of stdio, read at the end; NULL if all are relayed */
    bool has_terminal;

    /* Of the whole tree since the observer was opened, or -1. */
    int64_t (*cpu_us)(void *owner);
    /* Once, from the loop. */
    void (*budget_spent)(void *owner);
    void *owner;
};

struct observer;

struct observer *observer_open(const struct observer_request *request, cordon_error *error);
void observer_close(struct observer *observer);

/* Where to look for devices in use: a process on the host, alone or with all beneath it. */
void observer_watch_devices(struct observer *observer, pid_t pid, bool descendants);
/* Bytes that were passed on. */
void observer_add_bytes(struct observer *observer, enum observed_stream stream, const void *bytes, size_t size);
/* Takes a last sample, and adds "devices", "energy" and, if it hashes, "streams". The budget still holds afterwards,
 * for what the command left running. -1 when out of memory. */
int observer_report(struct observer *observer, json_t *result);
