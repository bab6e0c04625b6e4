#include "providers/choice.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/cgroup/cgroup.h"
#include "policy/default_limits.h"

static size_t add_tier(enum tier tier, bool must_suffice, struct candidate *candidates, size_t count)
{
    for (size_t i = 0; providers[i]; i++)
        if (providers[i]->tier == tier && !providers[i]->only_by_name)
            candidates[count++] = (struct candidate){ providers[i], must_suffice };
    return count;
}

size_t list_candidates(const struct plan *plan, struct candidate candidates[2 * MAX_PROVIDERS])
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

const struct provider *likeliest_provider(const cordon_policy *policy)
{
    const char *named = policy ? policy->provider : NULL;
    enum tier tier = policy ? policy_tier(policy) : TIER_PROCESS;
    for (size_t i = 0; providers[i] && !(policy && policy->mode == MODE_DISABLED); i++)
        if (named ? text_equal(providers[i]->name, named) : providers[i]->tier == tier)
            return providers[i];
    return NULL;
}

static const struct {
    enum capability capability;
    enum cgroup_feature feature;
} by_cgroup[] = {
    { CAN_LIMIT_MEMORY, CGROUP_MEMORY },   { CAN_LIMIT_CPUS, CGROUP_CPUS },
    { CAN_LIMIT_PIDS, CGROUP_PIDS },       { CAN_LIMIT_CPU_TIME, CGROUP_CPU_TIME },
    { CAN_LIMIT_ENERGY, CGROUP_CPU_TIME }, { CAN_OUT_OF_MEMORY_RECOVERY, CGROUP_MEMORY },
};

unsigned cgroup_features_for(capability_set capabilities)
{
    unsigned features = 0;
    for (size_t i = 0; i < COUNT_OF(by_cgroup); i++)
        if (capabilities & capability_bit(by_cgroup[i].capability))
            features |= by_cgroup[i].feature;
    return features;
}

void offer_cgroups(struct offer *offer, unsigned features, const char *gap)
{
    for (size_t i = 0; i < COUNT_OF(by_cgroup); i++) {
        if (features & by_cgroup[i].feature)
            offer->capabilities |= capability_bit(by_cgroup[i].capability);
        else
            offer->gaps[by_cgroup[i].capability] = gap;
    }
}

int offer_check(const struct offer *offer, const struct plan *plan, cordon_error *error)
{
    capability_set missing = plan->required & ~offer->capabilities;
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!missing)
        return 0;
    bool only_limits = !(missing & ~CAN_BE_APPROXIMATED);
    /* Those that are missing for one reason are named together. */
    for (int i = 0; i < CAPABILITY_COUNT; i++) {
        capability_set alike = 0;
        for (int j = i; (missing & capability_bit(i)) && j < CAPABILITY_COUNT; j++)
            if (offer->gaps[j] == offer->gaps[i])
                alike |= missing & capability_bit(j);
        if (!alike)
            continue;
        buffer_add_text(&text, text.size ? ", nor " : "cannot enforce ");
        capabilities_describe(alike, &text);
        if (offer->gaps[i])
            buffer_add_format(&text, " (%s)", offer->gaps[i]);
        missing &= ~alike;
    }
    if (only_limits)
        buffer_add_text(&text, ", but --best-effort-limits runs without that guarantee");
    return fail(error, CORDON_ERROR_REFUSED, "%s", text.failed ? "cannot enforce the plan" : text.data);
}
