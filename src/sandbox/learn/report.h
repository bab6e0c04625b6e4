/* What `cordon learn` tells its user. */
#pragma once

#include "sandbox/learn/learning.h"

/* Appends sentences that say what is open to the command beyond its policy. */
void report_what_is_open(const struct learning *learning, struct strings *lines);
/* NULL if the command ran as it would under the policy file. */
const char *report_why_incomplete(const struct learning *learning, const json_t *result);
/* Appends the policy file. `given` is the caller's policy, and `result` the fields of the run's. */
int report_policy_file(struct learning *learning, const cordon_policy *given, const struct strings *argv,
                       const json_t *result, struct buffer *out, cordon_error *error);
