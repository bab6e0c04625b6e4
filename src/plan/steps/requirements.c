/* Which capabilities a plan requires, and which more it would like. */
#include "plan/steps/steps.h"
#include "policy/default_limits.h"
#include "policy/network_rules.h"

#define BASIC_DEFAULTS                                                                                                 \
    (CAN(READ_ONLY_ROOT) | CAN(CONFINED_WORKSPACE) | CAN(PRIVATE_TEMP) | CAN(HIDDEN_CREDENTIALS) | CAN(NETWORK_DENIAL))
#define PROCESS_DEFAULTS                                                                                               \
    (CAN(PROTECTED_PATHS) | CAN(PROTECTED_METADATA) | CAN(PRIVATE_MOUNTS) | CAN(PID_ISOLATION) |                       \
     CAN(WHOLE_TREE_KILL) | CAN(SYSCALL_FILTER))
#define BEST_EFFORT                                                                                                    \
    (CAN(ROOT_ONLY_FILES) | CAN(PRIVATE_LOOPBACK) | CAN(HOST_SOCKET_FILES) | CAN(HOST_ABSTRACT_SOCKETS) |              \
     CAN(HOST_SIGNALS))

static capability_set when(bool condition, capability_set set)
{
    return condition ? set : 0;
}

static capability_set needs_of_view(const struct view *view)
{
    capability_set needs = 0;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        bool stated = entry->origin == ORIGIN_READ || entry->origin == ORIGIN_CORDON;
        const struct entry *parent = stated && entry->kind == ENTRY_BIND ? view_parent(view, entry) : NULL;
        needs |= when(parent && parent->kind == ENTRY_BIND && parent->writable, CAN(PROTECTED_PATHS));
    }
    return needs;
}

static bool is_staged(const struct plan *plan, const struct entry *entry)
{
    return plan->policy->stage && (path_within(entry->source, plan->workspace) ||
                                   (plan->repository && path_within(entry->source, plan->repository)));
}

/* What is staged or a copy reaches the host only through a commit, which has the guard's rules. */
static capability_set wants_of_writing(const struct plan *plan)
{
    const cordon_policy *policy = plan->policy;
    capability_set wants = when(policy->deny.count, CAN(RULES_BY_NAME));
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        if (entry->kind != ENTRY_BIND || !entry->writable || is_staged(plan, entry))
            continue;
        if (policy->on_copies)
            wants |= CAN(UNDO);
        else if (S_ISDIR(entry->mode))
            wants |= CAN(GUARDED_WORKSPACE) | CAN(UNDO) | when(policy->protect.count, CAN(RULES_BY_NAME));
        else
            wants |= when(S_ISREG(entry->mode), CAN(RULES_BY_NAME));
    }
    return wants;
}

static bool names_device(const cordon_policy *policy)
{
    for (size_t i = 0; i < policy->device.count; i++)
        if (!text_equal(policy->device.items[i], "cpu"))
            return true;
    return false;
}

static capability_set stated_needs(const struct plan *plan)
{
    const cordon_policy *policy = plan->policy;
    const struct limits *limits = &policy->limits;
    return when(policy->read.count, CAN(CONFINED_WORKSPACE)) | when(policy->deny.count, CAN(HIDDEN_CREDENTIALS)) |
           when(policy->protect.count, CAN(PROTECTED_PATHS)) | when(policy->mount.count, CAN(PRIVATE_MOUNTS)) |
           when(policy->stage, CAN(STAGED_WORKSPACE)) | when(names_device(policy), CAN(DEVICE_GRANTS)) |
           when(policy->image, CAN(IMAGE_ROOT)) | when(policy->nested, CAN(NESTED_SANDBOXES)) |
           when(policy->from, CAN(SNAPSHOTS)) | when(policy->private_root, CAN(PRIVATE_ROOT)) |
           when(policy_states(policy, "allow_command"), CAN(COMMAND_ALLOW_LIST)) |
           when(policy_states(policy, "net"), policy->net == NET_FULL ? CAN(HOST_NETWORK) : CAN(NETWORK_DENIAL)) |
           when(plan_has_gate(plan), CAN(NETWORK_ALLOW_LIST)) |
           when(host_rules_name_addresses(policy), CAN(NETWORK_ADDRESS_RULES)) |
           when(limits->memory_bytes, CAN(LIMIT_MEMORY)) | when(limits->milli_cpus, CAN(LIMIT_CPUS)) |
           when(limits->disk_bytes, CAN(LIMIT_DISK)) | when(limits->pids, CAN(LIMIT_PIDS)) |
           when(limits->open_files, CAN(LIMIT_OPEN_FILES)) | when(limits->cpu_time_ms, CAN(LIMIT_CPU_TIME)) |
           when(limits->energy_uj, CAN(LIMIT_ENERGY)) | when(limits->max_output_bytes, CAN(LIMIT_OUTPUT)) |
           when(limits->timeout_ms, CAN(LIMIT_TIMEOUT)) | when(policy->auto_pause, CAN(PAUSE));
}

/* A limit that nobody stated is the server's default, and no reason to refuse. */
static capability_set approximable(const cordon_policy *policy)
{
    return when(policy->best_effort_limits, CAN_BE_APPROXIMATED) |
           when(!policy_states(policy, "memory"), CAN(LIMIT_MEMORY)) |
           when(!policy_states(policy, "cpus"), CAN(LIMIT_CPUS)) |
           when(!policy_states(policy, "pids"), CAN(LIMIT_PIDS)) |
           when(!policy_states(policy, "disk"), CAN(LIMIT_DISK));
}

int step_requirements(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    capability_set unasked = when(plan->policy->net == NET_FULL, CAN(NETWORK_DENIAL) | CAN(PRIVATE_LOOPBACK)) |
                             when(plan->root.is_on, CAN(READ_ONLY_ROOT));
    (void)error;
    plan->required |=
        stated_needs(plan) | when(plan->isolation.tier >= TIER_PROCESS, PROCESS_DEFAULTS) |
        when(plan->isolation.tier >= TIER_BASIC, (BASIC_DEFAULTS & ~unasked) | needs_of_view(&plan->view));
    plan->wanted |=
        plan->required | wants_of_writing(plan) | ((BASIC_DEFAULTS | PROCESS_DEFAULTS | BEST_EFFORT) & ~unasked);
    plan->wanted |= when(plan->policy->nested, CAN(NAMESPACE_DENIAL)); /* so that its loss is named */
    plan->wanted |= when(plan->root.is_on, CAN(PRIVATE_ROOT));
    if (plan_defers_writes(plan) && (plan->wanted & CAN(GUARDED_WORKSPACE)))
        strings_add(&plan->notices, "under --nested, changes reach your folders when the sandbox ends, and cannot be "
                                    "undone");
    plan->required &= ~approximable(plan->policy);
    return 0;
}
