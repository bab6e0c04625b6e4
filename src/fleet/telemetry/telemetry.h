/* The operator's reports, as docs/schemas describes them. `names` are hosts' names or labels; with none, this host and
 * all that are registered. */
#pragma once

#include "base/json.h"

json_t *telemetry_hosts(const struct strings *names, cordon_error *error);

/* Both add a line to `problems` for each host, engine or cluster that could not be looked at. */
json_t *telemetry_stale(const struct strings *names, uint64_t older_than_ms, struct strings *problems,
                        cordon_error *error);
json_t *telemetry_reap(const struct strings *names, bool apply, struct strings *problems, cordon_error *error);

/* Runs the canary on one host, with `options` (a policy's mode, tier, provider and image). A host that is down gives a
 * report too. */
json_t *telemetry_canary(const char *name, const json_t *options, cordon_error *error);
/* Writes the report into the state folder, and its path into the report. */
int canary_report_save(json_t *report, cordon_error *error);
