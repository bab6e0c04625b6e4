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

const char *offer_gap(const struct offer *offer, int capability)
{
    if (!offer->gaps[capability] && capability == CAN_PRIVATE_ROOT)
        return "that takes the native provider: use --tier process, with no --image or --provider";
    return !offer->gaps[capability] && capability == CAN_NESTED_SANDBOXES ? "--nested takes the native provider"
                                                                          : offer->gaps[capability];
}

void offer_describe_gaps(const struct offer *offer, capability_set missing, const char *separator, struct buffer *out)
{
    for (int i = 0; i < CAPABILITY_COUNT; i++) {
        capability_set alike = 0;
        for (int j = i; (missing & capability_bit(i)) && j < CAPABILITY_COUNT; j++)
            if (offer_gap(offer, j) == offer_gap(offer, i))
                alike |= missing & capability_bit(j);
        if (!alike)
            continue;
        capabilities_describe(alike, out);
        if (offer_gap(offer, i))
            buffer_add_format(out, " (%s)", offer_gap(offer, i));
        missing &= ~alike;
        buffer_add_text(out, missing ? separator : "");
    }
}

int offer_check(const struct offer *offer, const struct plan *plan, cordon_error *error)
{
    capability_set missing = plan->required & ~offer->capabilities;
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!missing)
        return 0;
    bool only_limits = !(missing & ~CAN_BE_APPROXIMATED);
    buffer_add_text(&text, "cannot enforce ");
    offer_describe_gaps(offer, missing, ", nor ", &text);
    if (only_limits)
        buffer_add_text(&text, ", but --best-effort-limits runs without that guarantee");
    return fail(error, CORDON_ERROR_REFUSED, "%s", text.failed ? "cannot enforce the plan" : text.data);
}

#define STAGE_INSTEAD "; --stage holds every change until you commit it"

static const char *broker_obstacle(void)
{
    static const char *const inspection_gaps[] = {
        [INSPECTION_FORBIDDEN] =
            "Cordon must read its commands' memory for that: set kernel.yama.ptrace_scope to 1 or 0" STAGE_INSTEAD,
        [INSPECTION_FILTERED] = "that takes pidfd_getfd and openat2, which a filter around Cordon refuses: in Docker, "
                                "add --cap-add SYS_PTRACE" STAGE_INSTEAD,
        [INSPECTION_NO_PROCESS_FOLDER] =
            "that takes a process folder that shows Cordon's own processes: mount procfs" STAGE_INSTEAD,
    };
    if (kernel_landlock_abi() < LANDLOCK_ABI_REFER)
        return "that takes Linux 5.19 or later, with landlock in the lsm= boot option" STAGE_INSTEAD;
    if (kernel_has_syscall_listeners())
        return inspection_gaps[kernel_inspection_obstacle()];
    if (!kernel_has_syscall_filters())
        return "the kernel was built without seccomp filters" STAGE_INSTEAD;
    return "that takes the one seccomp listener, which an outer sandbox or WSL2's mirrored networking has: run Cordon "
           "outside that" STAGE_INSTEAD;
}

void offer_broker(struct offer *offer, const struct plan *plan)
{
    const char *obstacle = broker_obstacle();
    offer->capabilities |= CAN_BY_BROKER;
    if (plan->policy->on_copies)
        offer_copies(offer);
    else if (obstacle)
        offer_withdraw(offer, CAN_BY_BROKER, obstacle);
}

static void withdraw_host_files(struct offer *offer)
{
    offer_withdraw(offer, CAN(KEPT_HOME), "use --tier process or one container, or keep none with --keep-home ''");
    offer_withdraw(offer, CAN(CACHES), "that takes an overlay on this host: use --tier process");
}

void offer_mounts_only(struct offer *offer)
{
    withdraw_host_files(offer);
    offer_withdraw(offer, CAN_BY_BROKER,
                   "a container writes straight to the host's folders: use --tier process" STAGE_INSTEAD);
}

void offer_copies(struct offer *offer)
{
    offer->capabilities |= CAN(GUARDED_WORKSPACE);
    withdraw_host_files(offer);
    offer_withdraw(offer, CAN(RULES_BY_NAME),
                   "the sandbox gets copies, and a rule holds for what it names at the start");
    offer_withdraw(offer, CAN(UNDO), "the sandbox gets copies, whose changes are committed at its end" STAGE_INSTEAD);
}

json_t *offer_remedies(const struct offer *offer, capability_set wanted)
{
    json_t *remedies = json_object();
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        if (wanted & ~offer->capabilities & capability_bit(i))
            json_object_set_new(
                remedies, capability_table[i].name,
                json_text(offer_gap(offer, i) ? offer_gap(offer, i) : "this provider does not offer it: use another"));
    return remedies;
}
