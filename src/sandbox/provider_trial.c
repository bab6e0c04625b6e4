#include "sandbox/provider_trial.h"

#include "base/scope.h"
#include "policy/policy.h"
#include "sandbox/launch.h"

static void release_plan(struct plan **plan)
{
    plan_free(*plan);
}

static struct plan *empty_plan(cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy)
        return NULL;
    policy->empty_workspace = true;
    return plan_make(policy, true, error);
}

/* Carries over to `offer` whatever the launch had to withdraw. */
static int launch_and_end(const struct provider *provider, struct plan *plan, struct offer *offer, cordon_error *error)
{
    AUTO(loop_free) struct loop loop = { 0 };
    struct keeper keeper = { .loop = &loop, .plan = plan };
    struct offer promised = { 0 };
    int status = provider->probe(plan, &promised, error);
    if (status < 0 || (status = launch_attempt(&keeper, &(struct candidate){ provider, false }, error)) < 0)
        return status;
    for (int i = 0; i < CAPABILITY_COUNT; i++) {
        if (promised.capabilities & ~keeper.capabilities & capability_bit(i)) {
            offer->capabilities &= ~capability_bit(i);
            offer->gaps[i] = keeper.instance.offer.gaps[i];
        }
    }
    launch_undo(&keeper);
    return 0;
}

int provider_trial(const struct provider *provider, const struct plan *plan, struct offer *offer, cordon_error *error)
{
    cordon_error cause;
    AUTO(release_plan) struct plan *empty = empty_plan(&cause);
    *offer = (struct offer){ 0 };
    int status = empty ? provider->probe(plan ? plan : empty, offer, &cause) : -cause.code;
    if (status == 0 && provider->examine)
        status = provider->examine(offer, &cause);
    if (status == 0 && provider->tier <= TIER_PROCESS)
        status = launch_and_end(provider, empty, offer, &cause);
    if (status == 0 && provider->local) {
        const char *gap = NULL;
        unsigned features = resource_group_probe(&gap);
        offer_cgroups(offer, features, gap);
    }
    if (status < 0 && error)
        *error = cause;
    return status;
}
