#include "sandbox/core/resource_limits.h"

#include "base/scope.h"
#include "policy/default_limits.h"
#include "sandbox/core/fallback_limits.h"

struct limits resource_limits_with_defaults(const struct limits *stated)
{
    struct limits limits = *stated;
    if (!limits.disk_bytes)
        limits.disk_bytes = limits.memory_bytes ? limits.memory_bytes : default_disk_bytes();
    if (!limits.memory_bytes)
        limits.memory_bytes = default_memory_bytes();
    if (!limits.pids)
        limits.pids = default_pids();
    return limits;
}

int resource_limits_apply(struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    bool escapes_rlimit =
        keeper->instance.local.host_uid == 0 || plan->root.is_on; /* which counts each account apart */
    struct resource_group_request request = {
        .limits = &keeper->instance.local.ceilings,
        .needed = offer_cgroup_features_for(plan->wanted) | (plan->one_shot ? 0 : RESOURCE_KILL),
        .optional = (plan->policy->result || plan->policy->learning ? RESOURCE_MEMORY | RESOURCE_CPU_TIME : 0) |
                    (plan->one_shot ? 0 : RESOURCE_MEMORY | RESOURCE_PIDS) | (escapes_rlimit ? RESOURCE_PIDS : 0),
        .guest_pid = keeper->instance.local.guest_pid,
        .cleaner = &keeper->cleaner,
    };
    if (!keeper->provider->local || !(request.needed | request.optional))
        return 0;
    if (!(keeper->group = resource_group_create(&request, error)))
        return -CORDON_ERROR_SYSTEM;
    offer_cgroups(&keeper->instance.offer, resource_group_features(keeper->group), resource_group_gap(keeper->group));
    if (!resource_group_features(keeper->group))
        resource_group_destroy(take_pointer(&keeper->group));
    return 0;
}

struct usage resource_limits_usage(struct keeper *keeper)
{
    struct usage usage = keeper->group ? resource_group_usage(keeper->group) : USAGE_UNKNOWN;
    if (keeper->provider->usage && keeper->instance.state)
        keeper->provider->usage(&keeper->instance, &usage);
    fallback_limits_add_usage(keeper, &usage);
    return usage;
}

struct usage resource_limits_idle_usage(struct keeper *keeper, const struct slot_entry *slot)
{
    if (!slot->has_idle_usage)
        return resource_limits_slot_usage(keeper, slot);
    struct usage usage = slot->idle_usage;
    fallback_limits_add_usage(keeper, &usage);
    return usage;
}

struct usage resource_limits_slot_usage(struct keeper *keeper, const struct slot_entry *slot)
{
    if (!slot->group)
        return resource_limits_usage(keeper);
    struct usage usage = resource_group_usage(slot->group);
    fallback_limits_add_usage(keeper, &usage);
    return usage;
}
