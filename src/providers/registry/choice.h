/* Which providers a plan may be given to, and in which order. */
#pragma once

#include "providers/registry/registry.h"

struct candidate {
    const struct provider *provider;
    /* False only where the mode lets a plan go unmet: such candidates come last, the strongest first. */
    bool must_suffice;
};

/* Asks nothing of the host. Returns how many there are. */
size_t choice_list_candidates(const struct plan *plan, struct candidate candidates[2 * MAX_PROVIDERS]);

/* The first candidate, as far as the policy alone decides it, or NULL. A NULL `policy` stands for the default one. */
const struct provider *choice_likeliest_provider(const cordon_policy *policy);
