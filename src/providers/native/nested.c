#include "providers/native/nested.h"

#include "os/kernel.h"
#include "os/linux/namespaces.h"

static void withdraw_costs(struct offer *offer)
{
    offer->capabilities |= CAN(GUARDED_WORKSPACE);
    offer_withdraw(offer, CAN(NAMESPACE_DENIAL),
                   "--nested lets a command make namespaces and mounts, and so reach more of the kernel");
    offer_withdraw(offer, CAN(HOST_SOCKET_FILES) | CAN(COMMAND_ALLOW_LIST),
                   "that takes Landlock's rules for files, which forbid the mounts of --nested");
    offer_withdraw(offer, CAN(RULES_BY_NAME), "under --nested a rule holds for what it names at the start");
    offer_withdraw(offer, CAN(UNDO), "--nested records no steps; --stage holds every change until you commit it");
    offer_withdraw(offer, CAN(LIMIT_DISK), "under --nested a command can mount a tmpfs of its own: use --memory");
}

/* The guest makes the commands' new mounts, and must read their arguments. */
static const char *obstacle(void)
{
    if (!kernel_has_syscall_listeners())
        return "that takes Linux 5.19 and the one seccomp listener, which an outer sandbox or WSL2's mirrored "
               "networking may have: run Cordon outside that";
    if (kernel_inspection_obstacle() != INSPECTION_POSSIBLE)
        return "Cordon must read its commands' memory for that: set kernel.yama.ptrace_scope to 1 or 0, and in Docker "
               "add --cap-add SYS_PTRACE";
    if (user_namespaces_are_restricted())
        return "AppArmor lets no command make a user namespace: sysctl kernel.apparmor_restrict_unprivileged_userns=0";
    return NULL;
}

void nested_offer(struct offer *offer, const struct plan *plan)
{
    /* A broker takes the same, so that a launch which does not ask need not look again. */
    bool is_known = plan->needs_broker && (offer->capabilities & CAN(RULES_BY_NAME));
    const char *gap = is_known ? NULL : obstacle();
    offer->capabilities |= CAN(NESTED_SANDBOXES);
    if (gap)
        offer_withdraw(offer, CAN(NESTED_SANDBOXES), gap);
    else if (plan->policy->nested)
        withdraw_costs(offer);
}
