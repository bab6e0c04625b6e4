/* What a tenant is not told: whatever describes the host's files and processes. Each returns its argument. */
#pragma once

#include "base/json.h"

json_t *redact_record(json_t *record);
json_t *redact_policy(json_t *policy);
json_t *redact_result(json_t *result);
json_t *redact_snapshot(json_t *report);
