/* Which providers a plan may be given to, in which order, and why one falls short. */
#pragma once

#include "providers/provider.h"

enum { MAX_PROVIDERS = 16 };

#define CAN_BY_CGROUP                                                                                                  \
    (CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS) | CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY) |                 \
     CAN(OUT_OF_MEMORY_RECOVERY))

struct candidate {
    const struct provider *provider;
    /* False only where the mode lets a plan go unmet: such candidates come last, the strongest first. */
    bool must_suffice;
};

/* Pure. Returns how many there are. */
size_t list_candidates(const struct plan *plan, struct candidate candidates[2 * MAX_PROVIDERS]);

/* The first candidate, unless the deployment config has a say; or NULL. So is `policy` for the default one. */
const struct provider *likeliest_provider(const cordon_policy *policy);

/* The cgroup features behind these capabilities. */
unsigned cgroup_features_for(capability_set capabilities);
/* Adds what the features give, and `gap` as the reason for the rest. */
void offer_cgroups(struct offer *offer, unsigned features, const char *gap);

/* Refuses, with each cause and remedy, unless the offer holds all that the plan requires. */
int offer_check(const struct offer *offer, const struct plan *plan, cordon_error *error);
