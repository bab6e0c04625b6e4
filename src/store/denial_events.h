/* Adds a sandbox's denials to its events: each once, a few at a time, and without waiting for another writer. */
#pragma once

#include "base/json.h"
#include "os/loop.h"

#define DENIAL_EVENT "denied"

enum { DENIAL_EVENTS_MAX = 500 }; /* for one sandbox */

/* The owner sets the first two members, which must last. */
struct denial_events {
    struct loop *loop;
    const char *id;
    struct strings details;
    size_t written; /* of those */
    struct timer timer;
};

void denial_events_add(struct denial_events *events, const char *detail);
/* Writes now what would be written shortly. */
void denial_events_flush(struct denial_events *events);
/* Flushes first. Safe on a zeroed one. */
void denial_events_close(struct denial_events *events);
