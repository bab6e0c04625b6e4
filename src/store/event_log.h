/* Adding to the log of what has happened to each sandbox. */
#pragma once

#include "base/error.h"

struct store;

/* Events that leave a sandbox's state as it is. Each has a detail. */
#define EVENT_EXTENDED "extended"
#define EVENT_DENIED "denied"
#define EVENT_ASKED "asked"
#define EVENT_ALLOWED "allowed"
#define EVENT_REVOKED "revoked"
#define EVENT_FILTERED "filtered"
#define EVENT_SNAPSHOT "snapshot"

/* The one event that leads to an earlier state, and has another name than that. */
#define EVENT_RESUMED "resumed"

/* Also queues the event for the hub, and updates the record's copy. Call it within a transaction. A NULL `actor` is the
 * record's. */
int event_log_add(struct store *store, const char *id, const char *event, const char *actor, const char *detail,
                  cordon_error *error);
