/* Reporting to the State Hub that the config names.
 *
 *   any writer ─► outbox (store/outbox.h) ─► cordon-hub ─► POST
 *
 * A writer only queues. Closing the store starts cordon-hub, which lives for as long as something waits
 * and is the only one of these processes that loads libcurl. */
#pragma once

#include "store/outbox_delivery.h"
#include "store/store.h"

/* Queues a canary's report, which becomes the message's `detail`, and returns without waiting for the hub. `summary` is
 * one line. Returns 1, or 0 if the config names no hub. Over 1 MiB is CORDON_ERROR_LIMIT. */
int hub_report_canary(const char *summary, const json_t *report, cordon_error *error);

/* What this installation offers, as the catalogue takes it. The sandbox, if any, is the one whose profile asked. */
json_t *hub_capability(const char *profile, const char *sandbox_id);
/* Queues that, in place of one that still waits. Does nothing if the config names no hub. */
int hub_queue_capability(struct store *store, const char *profile, const char *sandbox_id, cordon_error *error);
