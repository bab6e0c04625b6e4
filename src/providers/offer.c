#include "providers/offer.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "os/kernel.h"
#include "os/resource_group.h"
#include "policy/default_limits.h"

void offer_withdraw(struct offer *offer, capability_set capabilities, const char *gap)
{
    offer->capabilities &= ~capabilities;
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        if (capabilities & capability_bit(i))
            offer->gaps[i] = gap;
}

static const struct {
    enum capability capability;
    enum resource_group_feature feature;
} by_cgroup[] = {
    { CAN_LIMIT_MEMORY, RESOURCE_MEMORY },   { CAN_LIMIT_CPUS, RESOURCE_CPUS },
    { CAN_LIMIT_PIDS, RESOURCE_PIDS },       { CAN_LIMIT_CPU_TIME, RESOURCE_CPU_TIME },
    { CAN_LIMIT_ENERGY, RESOURCE_CPU_TIME }, { CAN_OUT_OF_MEMORY_RECOVERY, RESOURCE_MEMORY },
};

unsigned offer_cgroup_features_for(capability_set capabilities)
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

void offer_broker(struct offer *offer)
{
    offer->capabilities |= CAN_BY_BROKER;
    if (kernel_landlock_abi() < LANDLOCK_ABI_REFER)
        offer_withdraw(offer, CAN_BY_BROKER, "that takes Linux 5.19 or later, with landlock in the lsm= boot option");
    else if (!kernel_has_syscall_listeners())
        offer_withdraw(offer, CAN_BY_BROKER,
                       "that takes a seccomp listener, and something around Cordon has the only one");
}
