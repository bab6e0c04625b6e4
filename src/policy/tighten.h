/* Options from a caller who is not trusted with this host, and may only make a policy stricter. The option table's
 * `remote` column says what that means for each. */
#pragma once

#include "base/json.h"
#include "policy/fields.h"

/* CORDON_ERROR_REFUSED for an option that names anything of the host's, or a value that allows more than the policy
 * does now. An allow-list is narrowed to `value` ("" for nothing). */
int policy_tighten(cordon_policy *policy, const char *key, const char *value, cordon_error *error);
/* The same for each member of an object shaped like a policy file. After a failure, discard the policy. */
int policy_tighten_json(cordon_policy *policy, const json_t *options, cordon_error *error);
/* Tightens it in every way that `earlier`, which came from another version of its profile, had been. */
int policy_tighten_like(cordon_policy *policy, const cordon_policy *earlier, cordon_error *error);
