#include "policy/tier.h"

#include "base/text.h"
#include "policy/provider_list.h"
#include "policy/setting.h"

/* The option --compose and the provider that serves it have one name. */
#define STACK_PROVIDER "compose"

const char *policy_provider(const cordon_policy *policy)
{
    return policy->compose ? STACK_PROVIDER : policy->provider;
}

bool policy_wants_stack(const cordon_policy *policy)
{
    return text_equal(policy_provider(policy), STACK_PROVIDER);
}

bool policy_names_tier(const cordon_policy *policy)
{
    return policy->provider || policy->image || policy->compose || policy_states(policy, "tier");
}

enum tier policy_tier(const cordon_policy *policy)
{
    enum tier tier = policy_states(policy, "tier") ? policy->tier : TIER_NONE;
    if (policy->provider && provider_list_tier(policy->provider) > tier)
        tier = provider_list_tier(policy->provider);
    if ((policy->image || policy->compose) && tier < TIER_CONTAINER)
        tier = TIER_CONTAINER;
    return policy_names_tier(policy) ? tier : TIER_PROCESS;
}
