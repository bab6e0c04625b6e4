#include "sandbox/provider_trial.h"

#include "base/scope.h"
#include "policy/policy.h"
#include "sandbox/launch.h"

static void release_plan(struct plan **plan)
{
    plan_free(*plan);
}

static struct plan *empty_plan(bool with_private_root, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy)
        return NULL;
    policy->empty_workspace = true;
    policy->private_root = with_private_root;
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

/* Only a plan that asks for one looks at what the host has for it. */
static void try_private_root(const struct provider *provider, struct offer *offer)
{
    static _Thread_local cordon_error cause;
    struct offer ignored = { 0 };
    AUTO(release_plan) struct plan *plan = empty_plan(true, &cause);
    if (plan && plan->root.is_on && launch_and_end(provider, plan, &ignored, &cause) == 0 && plan->root.is_on)
        return;
    if (plan && plan->root.gap)
        error_set(&cause, CORDON_ERROR_UNAVAILABLE, "%s", plan->root.gap);
    offer_withdraw(offer, CAN(PRIVATE_ROOT), cause.message);
}

int provider_trial(const struct provider *provider, const struct plan *plan, struct offer *offer, cordon_error *error)
{
    cordon_error cause;
    AUTO(release_plan) struct plan *empty = empty_plan(false, &cause);
    *offer = (struct offer){ 0 };
    int status = empty ? provider->probe(plan ? plan : empty, offer, &cause) : -cause.code;
    if (status == 0 && provider->examine)
        status = provider->examine(offer, &cause);
    if (status == 0 && provider->tier <= TIER_PROCESS)
        status = launch_and_end(provider, empty, offer, &cause);
    if (status == 0 && (offer->capabilities & CAN(PRIVATE_ROOT)) && (!plan || plan->root.is_on))
        try_private_root(provider, offer);
    if (status == 0 && provider->local) {
        const char *gap = NULL;
        unsigned features = resource_group_probe(&gap);
        offer_cgroups(offer, features, gap);
    }
    if (status < 0 && error)
        *error = cause;
    return status;
}
