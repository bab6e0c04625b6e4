/* What the canary tries. The same code runs outside the sandbox, where it must succeed for a failure inside to mean
 * anything. */
#pragma once

#include "base/json.h"

/* The reply to the query "attempt". */
json_t *attempt_run(const json_t *request, cordon_error *error);
