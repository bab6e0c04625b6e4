#include "providers/registry/choice.h"

#include "base/text.h"
#include "policy/policy.h"

static size_t add_tier(enum tier tier, bool must_suffice, struct candidate *candidates, size_t count)
{
    for (size_t i = 0; providers[i]; i++)
        if (providers[i]->tier == tier && !providers[i]->only_by_name)
            candidates[count++] = (struct candidate){ providers[i], must_suffice };
    return count;
}

size_t choice_list_candidates(const struct plan *plan, struct candidate candidates[2 * MAX_PROVIDERS])
{
    const struct isolation *isolation = &plan->isolation;
    const struct provider *named = NULL;
    /* Never a container or a VM unasked, and no walls at all for an operator who has opted out. */
    enum tier top = isolation->mode == MODE_DISABLED ? TIER_NONE
                    : isolation->tier > TIER_PROCESS ? isolation->tier
                                                     : TIER_PROCESS;
    size_t count = 0;
    for (size_t i = 0; providers[i]; i++)
        if (text_equal(providers[i]->name, policy_provider(plan->policy)))
            named = providers[i];
    if (named && named->tier >= isolation->tier)
        candidates[count++] = (struct candidate){ named, true };
    /* No mode runs a command without its stack. */
    if (plan->policy->compose) {
        if (count && isolation->mode >= MODE_PERMISSIVE)
            candidates[count++] = (struct candidate){ named, false };
        return count;
    }
    for (int tier = (int)isolation->tier; !plan->policy->provider && tier <= (int)top; tier++)
        count = add_tier((enum tier)tier, true, candidates, count);
    if (isolation->mode < MODE_PERMISSIVE)
        return count;

    if (named && named->tier >= isolation->floor)
        candidates[count++] = (struct candidate){ named, false };
    for (int tier = (int)top; tier >= (int)isolation->floor; tier--)
        if (tier <= TIER_PROCESS || tier == (int)top)
            count = add_tier((enum tier)tier, false, candidates, count);
    return count;
}

const struct provider *choice_likeliest_provider(const cordon_policy *policy)
{
    const char *named = policy ? policy->provider : NULL;
    enum tier tier = policy ? policy_tier(policy) : TIER_PROCESS;
    for (size_t i = 0; providers[i] && !(policy && policy->mode == MODE_DISABLED); i++)
        if (named ? text_equal(providers[i]->name, named) : providers[i]->tier == tier)
            return providers[i];
    return NULL;
}
