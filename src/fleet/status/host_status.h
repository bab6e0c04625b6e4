/* The replies to the queries "status", "stale" and "reap", each from an inventory of this host. */
#pragma once

#include "base/json.h"

json_t *host_status_report(const json_t *request, cordon_error *error);
json_t *host_status_stale(const json_t *request, cordon_error *error);
json_t *host_status_reap(const json_t *request, cordon_error *error);
