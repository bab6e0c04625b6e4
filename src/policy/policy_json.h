/* A policy as a report, shaped like a policy file. */
#pragma once

#include "base/json.h"
#include "policy/fields.h"

/* What cordon_policy_json prints; NULL when out of memory. */
json_t *policy_json(const cordon_policy *policy);
