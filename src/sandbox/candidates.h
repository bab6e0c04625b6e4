/* Tries the providers that a plan may be given to, in turn. */
#pragma once

#include "providers/registry/choice.h"

/* Goes through the plan's candidates until `attempt` succeeds. One that is unavailable or refuses lets the next try; if
 * none is left, the refusal gives each one's reason. */
typedef int candidate_attempt(void *context, const struct candidate *candidate, cordon_error *error);
int candidates_try(const struct plan *plan, candidate_attempt *attempt, void *context, cordon_error *error);
