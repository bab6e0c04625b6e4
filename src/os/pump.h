/* Copies one descriptor to another from the loop, with back-pressure, holding memory only while the reader lags.
 * It never blocks on a pipe, socket or terminal, and never changes a descriptor's flags, which its caller may share
 * with other processes. SIGPIPE must be blocked or ignored. */
#pragma once

#include "base/escape_filter.h"
#include "os/loop.h"

#include <sys/types.h>

struct pump_end {
    int fd;
    bool is_socket;
    bool may_block;
    bool writes_whole; /* a write is not cut to what the descriptor is sure to take */
    struct watch watch;
};

struct pump {
    /* Optional. Sees the bytes on their way, may change them, and returns how many of them to pass on. */
    size_t (*tap)(void *owner, char *bytes, size_t size);
    /* The pump has stopped: at the end of its input (0), or with an errno. It may be freed or restarted from here. */
    void (*done)(void *owner, int cause);
    void *owner;
    bool to_terminal; /* what the tap passes on then goes through an escape filter */
    uint64_t bytes_read;
    /* The rest is the pump's. */
    struct loop *loop;
    struct pump_end from, to;
    uint64_t bytes_left;
    char *held;
    size_t held_size, held_offset;
    struct escape_filter filter;
};

/* The descriptors stay the caller's. A negative `to` discards. */
void pump_start(struct pump *pump, struct loop *loop, int from, int to);
/* Writes bytes that did not come from the input, past the tap and the filter. False if the pump is stopped or lags. */
bool pump_insert(struct pump *pump, const char *bytes, size_t size);
/* Makes the pump end after `size` more bytes, or as soon as its input has nothing ready. May call `done` at once. */
void pump_finish(struct pump *pump, uint64_t size);
/* Drops what is held, without a call to `done`. Safe on a zeroed pump. */
void pump_stop(struct pump *pump);
bool pump_running(const struct pump *pump);
/* Read, and not yet written. */
size_t pump_held_bytes(const struct pump *pump);

/* One end by itself, for those who do their own flow control. */
void pump_end_open(struct pump_end *end, int fd, void (*ready)(void *, short), void *owner);
/* As read(2) on a descriptor that does not block. */
ssize_t pump_end_read(const struct pump_end *end, char *bytes, size_t size);
/* Returns how much went out before the descriptor filled up, or -1. */
ssize_t pump_end_write(const struct pump_end *end, const char *bytes, size_t size);
