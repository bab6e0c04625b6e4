#include "sandbox/handshake.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"
#include "protocol/tunnel.h"
#include "providers/common/image_view.h"
#include "sandbox/dispatch.h"
#include "sandbox/guard/setup.h"

enum { READY_WITHIN_MS = 60 * 1000 };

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
        if (!keeper->instance.guest.own_root || image_view_keeps_variable(plan->env.items[i]))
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
    setup->one_shot = plan->one_shot;
    setup->search_path = strings_value(&keeper->env, "PATH");
    setup->open_files = plan->policy->limits.open_files;
    setup->restrict_commands = plan->required & instance->offer.capabilities & CAN(COMMAND_ALLOW_LIST);
    if (setup->restrict_commands)
        strings_add_all(&setup->commands, &plan->policy->allow_command);

    AUTO(buffer_free) struct buffer body = { 0 };
    struct message message = { .type = GUEST_SETUP };
    int status = guard_setup_finish(keeper, &message, error);
    if (status < 0)
        return status;
    setup_put(&body, setup);
    channel_send(keeper->channel, &message, &body);
    return 0;
}

static int open_channel(struct keeper *keeper, cordon_error *error)
{
    int socket = take_fd(&keeper->instance.guest.channel);
    if (keeper->instance.guest.tunnelled &&
        !(keeper->tunnel = tunnel_open(keeper->loop, socket, socket, &socket, error)))
        return -CORDON_ERROR_SYSTEM;
    keeper->channel = channel_open(keeper->loop, socket, &dispatch_guest, keeper, error);
    return keeper->channel ? 0 : -CORDON_ERROR_SYSTEM;
}

int handshake_open(struct keeper *keeper, cordon_error *error)
{
    struct guest_start *guest = &keeper->instance.guest;
    guest->setup.cwd = guest->cwd ? guest->cwd : keeper->plan->cwd;
    build_environment(keeper);
    return keeper->env.failed ? fail_memory(error) : open_channel(keeper, error);
}

int handshake_begin(struct keeper *keeper, cordon_error *error)
{
    int status = handshake_open(keeper, error);
    return status < 0 ? status : send_setup(keeper, error);
}

static int await_ready(struct keeper *keeper, cordon_error *error)
{
    uint64_t stated_ms = keeper->instance.guest.ready_within_ms;
    keeper->launch_error = error;
    int status = loop_until(keeper->loop, &keeper->ready, stated_ms ? stated_ms : READY_WITHIN_MS, error);
    keeper->launch_error = NULL;
    if (status >= 0 && !keeper->lost)
        return 0;
    if (error->code == CORDON_ERROR_GONE || error->code == CORDON_ERROR_TIMEOUT) {
        error_prefix(error, "Cordon inside the sandbox did not start");
        error->code = CORDON_ERROR_UNAVAILABLE;
    }
    if (keeper->provider->diagnose)
        keeper->provider->diagnose(&keeper->instance, error);
    return -error->code;
}

/* A namespace counts as a wall only if it differs from the keeper's own, which the guest cannot judge. */
static int check_walls(struct keeper *keeper, const uint64_t own_namespaces[NAMESPACE_COUNT], cordon_error *error)
{
    static const char *const wall_names[] = {
        "a user namespace",    "a mount namespace", "a PID namespace",
        "a network namespace", "an IPC namespace",  "a UTS namespace",
        "a cgroup namespace",  "a read-only root",  "the loss of all capabilities",
        "no_new_privs",        "Landlock",          "the system call filter",
        "an empty network",    "subreapers",        "the guard of the workspace"
    };
    for (size_t i = 0; i < NAMESPACE_COUNT; i++) {
        uint64_t id = keeper->evidence.namespace_ids[i];
        keeper->evidence.walls &= ~(1U << i);
        keeper->evidence.walls |= id && own_namespaces[i] && id != own_namespaces[i] ? 1U << i : 0;
    }
    for (size_t i = 0; i < COUNT_OF(wall_names); i++)
        if (keeper->instance.guest.walls & ~keeper->evidence.walls & 1U << i)
            return fail(error, CORDON_ERROR_UNAVAILABLE, "Cordon inside the sandbox found no sign of %s",
                        wall_names[i]);
    return 0;
}

/* An offer says that a broker can be had. What it gives counts only where one was asked for, and has reported. */
static void check_broker(struct keeper *keeper)
{
    struct instance *instance = &keeper->instance;
    keeper->evidence.walls &= instance->guest.walls | ~(uint32_t)WALL_BROKER;
    if (keeper->provider->local && !(keeper->evidence.walls & WALL_BROKER) && !plan_defers_writes(keeper->plan))
        offer_withdraw(&instance->offer, instance->offer.capabilities & keeper->plan->wanted & CAN_BY_BROKER,
                       "with no writable folder of the host's, a rule holds for what it names at the start");
}

int handshake_finish(struct keeper *keeper, cordon_error *error)
{
    uint64_t own_namespaces[NAMESPACE_COUNT]; /* read while the guest is still busy */
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        own_namespaces[i] = keeper->instance.guest.walls & 1U << i ? kernel_namespace_id(i) : 0;
    int status = await_ready(keeper, error);
    if (status < 0)
        return status;
    check_broker(keeper);
    return check_walls(keeper, own_namespaces, error);
}
