#include "sandbox/launch.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/namespaces.h"
#include "protocol/tunnel.h"
#include "providers/common/image_view.h"
#include "sandbox/network.h"
#include "sandbox/services.h"
#include "sandbox/staging.h"
#include "sandbox/unsaved_files.h"

#include <string.h>
#include <sys/syscall.h>

enum { READY_WITHIN_MS = 60 * 1000, ENTRUST_AFTER_MS = 15 };

static const char *way_down(const struct plan *plan)
{
    if (plan->isolation.mode != MODE_STANDARD || plan->config.mode_stated)
        return "`cordon doctor` shows what this host can enforce";
    if (plan->isolation.tier == TIER_PROCESS && plan->config.min_tier <= TIER_BASIC)
        return "see `cordon doctor`, or accept less with --tier basic or --mode permissive";
    return "see `cordon doctor`, or accept less with --mode permissive";
}

int try_candidates(const struct plan *plan, candidate_attempt *attempt, void *context, cordon_error *error)
{
    struct candidate candidates[2 * MAX_PROVIDERS];
    const struct provider *unavailable[2 * MAX_PROVIDERS] = { 0 };
    AUTO(buffer_free) struct buffer reasons = { 0 };
    size_t count = list_candidates(plan, candidates);
    for (size_t i = 0; i < count; i++) {
        const struct provider *provider = candidates[i].provider;
        cordon_error cause;
        size_t earlier = 0;
        while (earlier < i && unavailable[earlier] != provider)
            earlier++;
        int status = earlier < i ? -CORDON_ERROR_UNAVAILABLE : attempt(context, &candidates[i], &cause);
        if (status != -CORDON_ERROR_UNAVAILABLE && status != -CORDON_ERROR_REFUSED) {
            if (status < 0 && error)
                *error = cause;
            return status;
        }
        unavailable[i] = status == -CORDON_ERROR_UNAVAILABLE ? provider : NULL;
        if (earlier == i && !(reasons.size && strstr(reasons.data, cause.message)))
            buffer_add_format(&reasons, "%s: %s; ", provider->name, cause.message);
    }
    if (count == 0)
        buffer_add_format(&reasons, "this version of Cordon has no provider '%s' of that tier; ",
                          plan->policy->provider ? plan->policy->provider : tier_name(plan->isolation.tier));
    return fail(error, CORDON_ERROR_REFUSED, "no provider of tier %s can enforce the policy here. %s%s",
                tier_name(plan->isolation.tier), reasons.data ? reasons.data : "", way_down(plan));
}

static int make_cgroup(struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    struct cgroup_request request = {
        .limits = &keeper->instance.local.ceilings,
        .needed = cgroup_features_for(plan->wanted) | (plan->one_shot ? 0 : CGROUP_KILL),
        .optional = (plan->policy->result ? CGROUP_MEMORY | CGROUP_CPU_TIME : 0) |
                    (plan->one_shot ? 0 : CGROUP_MEMORY | CGROUP_PIDS) |
                    (keeper->instance.local.host_uid == 0 ? CGROUP_PIDS : 0), /* whom no rlimit binds */
        .guest_pid = keeper->instance.local.guest_pid,
        .cleaner = &keeper->cleaner,
    };
    if (!keeper->provider->local || !(request.needed | request.optional))
        return 0;
    if (!(keeper->cgroup = cgroup_create(&request, error)))
        return -CORDON_ERROR_SYSTEM;
    offer_cgroups(&keeper->instance.offer, cgroup_features(keeper->cgroup), cgroup_gap(keeper->cgroup));
    if (!cgroup_features(keeper->cgroup))
        cgroup_destroy(take_pointer(&keeper->cgroup));
    return 0;
}

static void assign_all(struct strings *env, const struct strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        strings_assign(env, more->items[i]);
    env->failed |= more->failed;
}

static void build_environment(struct keeper *keeper)
{
    const struct plan *plan = keeper->plan;
    for (size_t i = 0; i < plan->env.count; i++)
        if (!keeper->instance.guest.own_root || image_keeps_variable(plan->env.items[i]))
            strings_add(&keeper->env, plan->env.items[i]);
    if (keeper->instance.guest.own_root)
        strings_assign(&keeper->env, "PATH=" DEFAULT_SEARCH_PATH);
    assign_all(&keeper->env, &keeper->instance.guest.env);
    assign_all(&keeper->env, &plan->stated_env);
}

static int send_setup(struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    struct instance *instance = &keeper->instance;
    struct setup *setup = &instance->guest.setup;
    build_environment(keeper);
    if (keeper->env.failed)
        return fail_memory(error);
    setup->one_shot = plan->one_shot;
    setup->cwd = instance->guest.cwd ? instance->guest.cwd : plan->cwd;
    setup->search_path = strings_value(&keeper->env, "PATH");
    setup->open_files = plan->policy->limits.open_files;
    setup->restrict_commands = plan->required & instance->offer.capabilities & CAN(COMMAND_ALLOW_LIST);
    if (setup->restrict_commands)
        strings_add_all(&setup->commands, &plan->policy->allow_command);

    AUTO(buffer_free) struct buffer body = { 0 };
    setup_put(&body, setup);
    channel_post(keeper->channel, GUEST_SETUP, 0, &body);
    return 0;
}

static int open_channel(struct keeper *keeper, cordon_error *error)
{
    int socket = take_fd(&keeper->instance.guest.channel);
    if (keeper->instance.guest.tunnelled &&
        !(keeper->tunnel = tunnel_open(keeper->loop, socket, socket, &socket, error)))
        return -CORDON_ERROR_SYSTEM;
    keeper->channel = channel_open(keeper->loop, socket, &keeper_channel_handler, keeper, error);
    return keeper->channel ? 0 : -CORDON_ERROR_SYSTEM;
}

static int await_guest(struct keeper *keeper, cordon_error *error)
{
    static const char *const wall_names[] = {
        "a user namespace",    "a mount namespace", "a PID namespace",
        "a network namespace", "an IPC namespace",  "a UTS namespace",
        "a cgroup namespace",  "a read-only root",  "the loss of all capabilities",
        "no_new_privs",        "Landlock",          "the system call filter",
        "an empty network"
    };
    uint64_t own_namespaces[NAMESPACE_COUNT];
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        own_namespaces[i] = keeper->instance.guest.walls & 1U << i ? namespace_id(i) : 0;
    uint64_t patience_ms =
        keeper->instance.guest.ready_within_ms ? keeper->instance.guest.ready_within_ms : READY_WITHIN_MS;
    keeper->launch_error = error;
    int status = loop_until(keeper->loop, &keeper->ready, patience_ms, error);
    keeper->launch_error = NULL;
    if (status < 0 || keeper->lost) {
        if (error->code == CORDON_ERROR_GONE || error->code == CORDON_ERROR_TIMEOUT) {
            error_prefix(error, "the guest did not start");
            error->code = CORDON_ERROR_UNAVAILABLE;
        }
        if (keeper->provider->diagnose)
            keeper->provider->diagnose(&keeper->instance, error);
        return -error->code;
    }
    for (size_t i = 0; i < NAMESPACE_COUNT; i++) {
        uint64_t id = keeper->evidence.namespace_ids[i];
        keeper->evidence.walls &= ~(1U << i);
        keeper->evidence.walls |= id && own_namespaces[i] && id != own_namespaces[i] ? 1U << i : 0;
    }
    for (size_t i = 0; i < COUNT_OF(wall_names); i++)
        if (keeper->instance.guest.walls & ~keeper->evidence.walls & 1U << i)
            return fail(error, CORDON_ERROR_UNAVAILABLE, "the guest found no sign of %s", wall_names[i]);
    return 0;
}

int keeper_greet(struct keeper *keeper, cordon_error *error)
{
    int status = open_channel(keeper, error);
    return status < 0 || (status = send_setup(keeper, error)) < 0 ? status : await_guest(keeper, error);
}

static int make_own_folders(const struct plan *plan, cordon_error *error)
{
    for (size_t i = 0; i < plan->folders_to_make.count; i++)
        if (make_folders(plan->folders_to_make.items[i], 0700) < 0)
            return fail_errno(error, "make '%s', in order to keep it from the sandbox", plan->folders_to_make.items[i]);
    return 0;
}

/* A run that is over sooner is spared the cleaner's start. Should that fail, the guest still ends with its channel. */
static void entrust_guest(void *owner)
{
    struct keeper *keeper = owner;
    AUTO_CLOSE int pidfd = take_fd(&keeper->guest_pidfd);
    const struct instance *instance = &keeper->instance;
    if (pidfd >= 0)
        cleaner_register_guest(&keeper->cleaner, pidfd,
                               instance->guest.walls & WALL_PID_NAMESPACE ? 0 : instance->local.guest_pid, NULL);
}

static int launch(struct keeper *keeper, const struct candidate *candidate, cordon_error *error)
{
    const struct provider *provider = candidate->provider;
    struct instance *instance = &keeper->instance;
    int status = provider->probe(keeper->plan, &instance->offer, error);
    if (status < 0)
        return status;
    /* Cgroups are probed by making them, while the provider builds the walls. */
    struct offer hoped = instance->offer;
    hoped.capabilities |= provider->local ? CAN_BY_CGROUP : 0;
    if ((candidate->must_suffice && (status = offer_check(&hoped, keeper->plan, error)) < 0) ||
        (status = make_own_folders(keeper->plan, error)) < 0 || (status = staging_prepare(keeper, provider, error)) < 0)
        return status;
    keeper->provider = provider;
    if (keeper->head_start && keeper->head_start->provider == provider)
        instance->state = take_pointer(&keeper->head_start->state);
    if ((status = provider->start(instance, error)) < 0 || (status = make_cgroup(keeper, error)) < 0 ||
        (status = ceilings_apply(keeper, error)) < 0 || (status = open_channel(keeper, error)) < 0 ||
        (status = send_setup(keeper, error)) < 0)
        return status;
    ceilings_follow_jobs(keeper);
    if ((status = keeper_open_gate(keeper, error)) < 0)
        return status;
    if (provider->local) {
        keeper->guest_pidfd = (int)syscall(SYS_pidfd_open, instance->local.guest_pid, 0);
        keeper->entrusting = (struct timer){ .due = entrust_guest, .owner = keeper };
    }
    if ((status = await_guest(keeper, error)) < 0 ||
        (status = keeper_finish_gate(keeper, candidate->must_suffice, error)) < 0)
        return status;
    if (provider->local)
        timer_start(keeper->loop, &keeper->entrusting, ENTRUST_AFTER_MS);
    keeper->capabilities = instance->offer.capabilities;
    status = candidate->must_suffice ? offer_check(&instance->offer, keeper->plan, error) : 0;
    if (status == 0)
        status = unsaved_open(keeper, error);
    if (status == 0)
        status = services_open(keeper, error);
    return status < 0 ? status : staging_establish(keeper, error);
}

int keeper_launch(void *context, const struct candidate *candidate, cordon_error *error)
{
    struct keeper *keeper = context;
    keeper->instance = (struct instance){ .plan = keeper->plan,
                                          .cleaner = &keeper->cleaner,
                                          .notices = &keeper->plan->notices,
                                          .local.ceilings = ceilings_of(&keeper->plan->policy->limits),
                                          .guest.channel = -1,
                                          .local.host_uid = keeper->plan->uid };
    keeper->ready = keeper->lost = false;
    int status = launch(keeper, candidate, error);
    if (status < 0) {
        keeper_dismantle(keeper);
        keeper->provider = NULL;
    }
    return status < 0 && staging_falls_back(keeper, error) ? keeper_launch(keeper, candidate, error) : status;
}

void keeper_dismantle(struct keeper *keeper)
{
    unsaved_close(keeper);
    services_close(keeper);
    gate_close(take_pointer(&keeper->gate));
    channel_close(take_pointer(&keeper->channel));
    tunnel_close(take_pointer(&keeper->tunnel));
    close_fd(&keeper->instance.guest.channel);
    timer_stop(&keeper->entrusting);
    if (keeper->entrusting.due)
        close_fd(&keeper->guest_pidfd);
    if (keeper->provider)
        keeper->provider->destroy(&keeper->instance);
    keeper_drop_cgroups(keeper);
    setup_free(&keeper->instance.guest.setup);
    ceilings_free(&keeper->ceilings);
    strings_free(&keeper->instance.local.scratch_folders);
    strings_free(&keeper->instance.guest.env);
    strings_free(&keeper->env);
}
