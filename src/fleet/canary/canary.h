/* The canary, on the host that it tests: makes a sandbox, checks its walls, destroys it and looks for leftovers. */
#pragma once

#include "base/json.h"

#define CANARY_PROFILE "sandbox-canary"

enum { CANARY_WITHIN_MS = 15 * 60 * 1000 };

/* `options` has any of "mode", "tier", "provider" and "image". */
cordon_policy *canary_policy(const json_t *options, cordon_error *error);
/* The reply to the query "canary". */
json_t *canary_run(const json_t *request, cordon_error *error);
