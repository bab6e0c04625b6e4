/* Puts a profile to use in one sandbox: its inputs, its commands' arguments and its TTL. Where a function takes a
 * policy's profile, that may be NULL. */
#pragma once

#include "policy/policy.h"
#include "policy/profile_catalogue.h"

enum { DEFAULT_TTL_MS = 3600000 };

/* Checks `given` (each NAME=VALUE, as in `policy->input`) against the profile's inputs, fills in the defaults, and
 * appends CORDON_INPUT_NAME=VALUE for each that has a value: the environment to add for the profile's commands. */
int profile_inputs(const struct profile *profile, const struct strings *given, struct strings *variables,
                   cordon_error *error);

/* Appends the arguments of one of the profile's commands. One that is exactly "$CORDON_INPUT_NAME" becomes that
 * input's value, whole. Shell text is never changed: it reads the variables. */
int profile_arguments(const struct strings *command, const struct strings *variables, struct strings *argv,
                      cordon_error *error);

/* Pure. The TTL for a request of `requested_ms`, or of 0 for the default; refused above the profile's maximum. */
int profile_choose_ttl(const struct profile *profile, uint64_t requested_ms, uint64_t *ttl_ms, cordon_error *error);

/* Refuses a profile whose policy keys contradict each other, so that no config would let it run as it is. */
int profile_check_usable(const struct profile *profile, cordon_error *error);
