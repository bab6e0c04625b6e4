#include "providers/compose/service_guest.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/cgroup/cgroup.h"
#include "os/linux/landlock.h"
#include "providers/common/host_kernel.h"
#include "providers/common/image_mounts.h"
#include "providers/compose/compose.h"

enum { READY_WITHIN_MS = 30000 };

static uint64_t count_of(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

/* NULL unless the engine's pid is this host's. */
static struct cgroup *observe(const json_t *found)
{
    pid_t pid = (pid_t)count_of(found, "pid");
    struct cgroup *cgroup = pid > 0 ? cgroup_observe(pid, json_member_text(found, "id"), NULL) : NULL;
    if (cgroup && !cgroup_features(cgroup))
        cgroup_destroy(take_pointer(&cgroup));
    return cgroup;
}

struct limits service_limits(const json_t *found)
{
    const json_t *stated = json_object_get(found, "limits");
    struct limits limits = { .memory_bytes = count_of(stated, "memory_bytes"),
                             .milli_cpus = count_of(stated, "milli_cpus"),
                             .pids = count_of(stated, "pids") };
    struct cgroup *cgroup = observe(found);
    if (cgroup)
        cgroup_read_limits(cgroup, &limits);
    cgroup_destroy(cgroup);
    return limits;
}

/* A service's own processes need its root writable, so it is Landlock that keeps commands from changing it. */
static void set_rules(struct setup *setup, const struct door_request *request)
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
    json_object_foreach (json_object_get(request->found, "volumes"), volume, unused)
        setup_add_rule(setup, volume, PATH_WRITE);
}

static void set_walls(struct instance *instance, const struct door_request *request)
{
    bool networked = json_object_size(json_object_get(request->service, "networks"));
    instance->guest.setup.filter = FILTER_NAMESPACED;
    instance->guest.setup.landlock = landlock_abi() >= LANDLOCK_ABI_REFER;
    instance->guest.walls = WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES | WALL_SECCOMP | WALL_PID_NAMESPACE |
                            WALL_MOUNT_NAMESPACE | WALL_IPC_NAMESPACE | WALL_NETWORK_NAMESPACE |
                            (networked ? 0 : WALL_LOOPBACK_ONLY) | (instance->guest.setup.landlock ? WALL_LANDLOCK : 0);
    instance->applied.network_detail = networked ? "the stack's internal networks only" : NULL;
    set_rules(&instance->guest.setup, request);
}

int door_open(struct door *door, const struct door_request *request, struct instance *instance, cordon_error *error)
{
    AUTO_JSON json_t *question =
        json_pack("{ss ss++ ss sO ss*}", "address", request->address, "container", request->project, "-", request->name,
                  "service", request->name, "guest", json_object_get(request->service, "guest"), "user", request->user);
    AUTO_CLOSE int wire = instance_open_channel(instance, error);
    int status = wire < 0 ? wire : engine_link_start(&door->link, COMPOSE_JOB, wire, error);
    if (status < 0)
        return status;
    AUTO_JSON json_t *answer = engine_link_ask(&door->link, COMPOSE_ENTER, question, error);
    if (!answer) {
        error_prefix(error, "cannot start the guest in the service '%s'", request->name);
        return -error->code;
    }
    door->cgroup = observe(request->found);
    door->last_usage = USAGE_UNKNOWN;
    instance->guest.service = request->name;
    instance->guest.tunnelled = instance->guest.own_root = true;
    instance->guest.ready_within_ms = READY_WITHIN_MS;
    layout_adopt_env(json_object_get(request->found, "env"), &instance->guest.env);
    set_walls(instance, request);
    return 0;
}

void door_diagnose(struct door *door, cordon_error *error)
{
    AUTO_JSON json_t *question = json_object();
    if (error->code != CORDON_ERROR_GONE && error->code != CORDON_ERROR_UNAVAILABLE)
        return;
    AUTO_JSON json_t *answer = engine_link_ask(&door->link, ENGINE_EXPLAIN, question, NULL);
    door->ended_out_of_memory = json_is_true(json_object_get(answer, "out_of_memory"));
    if (json_member_text(answer, "message"))
        error_set(error, (enum cordon_code)error->code, "%s", json_member_text(answer, "message"));
}

/* The cgroup's time and memory are also the service's own, so only its events say anything of a command. */
void door_usage(struct door *door, struct usage *usage)
{
    struct usage fresh = door->cgroup ? cgroup_usage(door->cgroup) : USAGE_UNKNOWN;
    struct usage *last = &door->last_usage;
    last->oom_kills = fresh.oom_kills > last->oom_kills ? fresh.oom_kills : last->oom_kills;
    last->refused_forks = fresh.refused_forks > last->refused_forks ? fresh.refused_forks : last->refused_forks;
    *usage = *last;
    if (door->ended_out_of_memory)
        usage->oom_kills = usage->oom_kills < 0 ? 1 : usage->oom_kills + 1;
}

void door_close(struct door *door)
{
    cgroup_destroy(take_pointer(&door->cgroup));
    engine_link_close(&door->link);
}
