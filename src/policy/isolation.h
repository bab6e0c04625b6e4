/* The mode and tier that a policy and the deployment config come to together. */
#pragma once

#include "policy/fields.h"

struct config;

struct isolation {
    enum mode mode;
    enum tier tier;  /* the least that satisfies the plan */
    enum tier floor; /* the least that may be used at all; below `tier` only where the mode lets a plan go unmet */
};

/* Pure. Refuses a policy that asks for less than the config states, or for what its mode forbids. */
int isolation_resolve(const cordon_policy *policy, const struct config *config, struct isolation *isolation,
                      cordon_error *error);
