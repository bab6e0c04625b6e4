#include "providers/compose/service_guest.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/resource_group.h"
#include "providers/common/image_system.h"
#include "providers/common/json_lookup.h"
#include "providers/common/usage_report.h"
#include "providers/compose/compose.h"
#include "providers/container/engine_limits.h"

enum { READY_WITHIN_MS = 30000 };

/* NULL unless the engine's pid is this host's. */
static struct resource_group *observe(const json_t *inspected)
{
    pid_t pid = (pid_t)json_number_at(inspected, "pid");
    struct resource_group *cgroup =
        pid > 0 ? resource_group_observe(pid, json_member_text(inspected, "id"), NULL) : NULL;
    if (cgroup && !resource_group_features(cgroup))
        resource_group_destroy(take_pointer(&cgroup));
    return cgroup;
}

struct limits service_guest_limits(const json_t *inspected)
{
    struct limits limits = engine_limits_parse(json_object_get(inspected, "limits"));
    struct resource_group *cgroup = observe(inspected);
    if (cgroup)
        resource_group_read_limits(cgroup, &limits);
    resource_group_destroy(cgroup);
    return limits;
}

/* A service's own processes need its root writable, so it is Landlock that keeps commands from changing it. */
static void set_rules(struct setup *setup, const struct service_guest_request *request)
{
    static const char *const temporary[] = { "/proc", "/tmp", "/var/tmp", "/dev/shm" };
    const json_t *mounts = json_object_get(request->service, "mounts");
    const char *volume;
    json_t *unused;
    setup_add_rule(setup, "/", PATH_LIST | PATH_READ | PATH_CONNECT);
    setup_add_rule(setup, "/dev", PATH_DEVICE);
    for (size_t i = 0; i < COUNT_OF(temporary); i++)
        setup_add_rule(setup, temporary[i], PATH_WRITE);
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (json_is_true(json_object_get(json_array_get(mounts, i), "writable")))
            setup_add_rule(setup, json_member_text(json_array_get(mounts, i), "target"), PATH_WRITE);
    json_object_foreach (json_object_get(request->inspected, "volumes"), volume, unused)
        setup_add_rule(setup, volume, PATH_WRITE);
}

static void set_walls(struct instance *instance, const struct service_guest_request *request)
{
    bool networked = json_object_size(json_object_get(request->service, "networks"));
    instance->guest.setup.filter = FILTER_NAMESPACED;
    instance->guest.setup.landlock = kernel_landlock_abi() >= LANDLOCK_ABI_REFER;
    instance->guest.walls = WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES | WALL_SECCOMP | WALL_PID_NAMESPACE |
                            WALL_MOUNT_NAMESPACE | WALL_IPC_NAMESPACE | WALL_NETWORK_NAMESPACE |
                            (networked ? 0 : WALL_LOOPBACK_ONLY) | (instance->guest.setup.landlock ? WALL_LANDLOCK : 0);
    instance->applied.network_detail = networked ? "the stack's internal networks only" : NULL;
    set_rules(&instance->guest.setup, request);
}

int service_guest_open(struct service_guest *guest, const struct service_guest_request *request,
                       struct instance *instance, cordon_error *error)
{
    AUTO_JSON json_t *question =
        json_pack("{ss ss++ ss sO ss*}", "address", request->address, "container", request->project, "-", request->name,
                  "service", request->name, "guest", json_object_get(request->service, "guest"), "user", request->user);
    AUTO_CLOSE int channel = provider_open_channel(instance, error);
    int status = channel < 0 ? channel : engine_connect(&guest->link, COMPOSE_JOB, channel, error);
    if (status < 0)
        return status;
    AUTO_JSON json_t *answer = helper_link_ask(&guest->link, COMPOSE_ENTER, question, error);
    if (!answer) {
        error_prefix(error, "cannot start Cordon inside the service '%s'", request->name);
        return -error->code;
    }
    guest->cgroup = observe(request->inspected);
    guest->last_usage = USAGE_UNKNOWN;
    instance->guest.service = request->name;
    instance->guest.tunnelled = instance->guest.own_root = true;
    instance->guest.ready_within_ms = READY_WITHIN_MS;
    image_system_adopt_env(json_object_get(request->inspected, "env"), &instance->guest.env);
    set_walls(instance, request);
    return 0;
}

void service_guest_diagnose(struct service_guest *guest, cordon_error *error)
{
    guest->ended_out_of_memory |= helper_link_explain(&guest->link, error);
}

/* The cgroup's time and memory are also the service's own, so only its events say anything of a command. */
void service_guest_usage(struct service_guest *guest, struct usage *usage)
{
    struct usage fresh = guest->cgroup ? resource_group_usage(guest->cgroup) : USAGE_UNKNOWN;
    fresh.cpu_us = fresh.peak_memory_bytes = -1;
    usage_report_merge(&guest->last_usage, fresh);
    *usage = guest->last_usage;
    if (guest->ended_out_of_memory)
        usage_report_add_oom_kill(usage);
}

void service_guest_close(struct service_guest *guest)
{
    resource_group_destroy(take_pointer(&guest->cgroup));
    helper_link_close(&guest->link);
}
