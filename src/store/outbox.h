/* Messages that wait for the State Hub. Each holds all that it says, so it outlasts its sandbox's record, and leaves
 * only when the hub has taken it or the operator drops it. */
#pragma once

#include "base/json.h"

struct store;

/* A full outbox refuses new sandboxes. Those that exist still report, so nothing is lost. */
enum { OUTBOX_MAX_MESSAGES = 250000, OUTBOX_MAX_MESSAGE_BYTES = 1 << 20 };

/* Each is a queue of its own, so that a hub with no catalogue still gets its events. */
enum hub_route { ROUTE_PROGRESS, ROUTE_CATALOGUE, ROUTE_COUNT };
extern const char *const hub_route_paths[ROUTE_COUNT];

/* False, too, while the config cannot be read. */
bool outbox_has_hub(void);

int outbox_add_progress(struct store *store, const char *event_type, const char *summary, const json_t *detail,
                        cordon_error *error);
int outbox_set_capability(struct store *store, const json_t *capability, cordon_error *error);

/* Returns 1 with the route's oldest message, whose `body` the caller frees, or 0. */
int outbox_first(struct store *store, enum hub_route route, int64_t *sequence, char **body, cordon_error *error);
int outbox_note_failure(struct store *store, int64_t sequence, const char *cause, cordon_error *error);
/* The sequence 0 stands for all. Returns how many there were. */
int outbox_remove(struct store *store, int64_t sequence, cordon_error *error);

/* 1 if anything waits, else 0. */
int outbox_has_messages(struct store *store, cordon_error *error);
int outbox_count(struct store *store, cordon_error *error);
/* An array of the oldest, without their details. */
json_t *outbox_list(struct store *store, int limit, cordon_error *error);

/* For the store's own files, within their transaction. */

/* Queues the event that was just written, if the config names a hub or did at an earlier event of that sandbox. */
int outbox_add_event(struct store *store, const char *id, cordon_error *error);
/* Gives the newest event's message, if it has one, the time that the event has been given since. */
int outbox_follow_time(struct store *store, int64_t time_ms, cordon_error *error);
int outbox_check_room(struct store *store, cordon_error *error);
