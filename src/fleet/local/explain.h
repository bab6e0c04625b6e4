/* What a policy would come to on this host, without running anything. */
#pragma once

#include "base/json.h"

/* cordon_explain's report. `subjects` are paths and hosts, with NULL after the last; or NULL. */
json_t *local_explain(const cordon_policy *policy, const char *const *subjects, cordon_error *error);
