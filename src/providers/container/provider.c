/* The docker, podman and gvisor providers. See engine.h for the processes. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/cgroup/cgroup.h"
#include "os/linux/landlock.h"
#include "os/places.h"
#include "providers/common/host_kernel.h"
#include "providers/common/image_mounts.h"
#include "providers/container/engine_link.h"
#include "providers/container/inventory.h"
#include "store/lease.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

enum { READY_WITHIN_MS = 30000 };

#define NO_IMAGE "a container needs an image: name one with --image, or as container_image in the deployment config"
#define METERED_LIMITS (CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY))
#define ON_HOST_KERNEL (CAN(DEVICE_GRANTS) | CAN(HOST_NETWORK) | CAN(COMMAND_ALLOW_LIST))

struct container {
    enum engine_flavour flavour;
    struct engine_address address;
    struct engine_link link;
    char name[sizeof("cordon-") + 16];
    char owner[OWNER_SIZE];
    int lease;
    char folder[PATH_MAX];
    struct layout layout;
    json_t *answer;        /* to ENGINE_RUN */
    struct cgroup *cgroup; /* the engine's, if it can be seen from here */
    struct usage last_usage;
    bool ended_out_of_memory;
};

static int probe(enum engine_flavour flavour, const struct plan *plan, struct offer *offer, cordon_error *error)
{
    struct engine_address address;
    int status = engine_locate(flavour, &address, error);
    if (status < 0)
        return status;
    /* `doctor` probes with a plan that asks for no container. */
    if (!plan->policy->image && policy_tier(plan->policy) == TIER_CONTAINER)
        return fail(error, CORDON_ERROR_UNAVAILABLE, NO_IMAGE);
    offer_namespaces(offer, plan);
    offer->capabilities |= CAN(IMAGE_ROOT) | CAN(STAGED_WORKSPACE) | CAN(NETWORK_ALLOW_LIST) | CAN(LIMIT_MEMORY) |
                           CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS) | METERED_LIMITS | CAN(OUT_OF_MEMORY_RECOVERY);
    if (flavour == ENGINE_GVISOR) {
        offer->capabilities |= CAN(HOST_SOCKET_FILES) | CAN(HOST_ABSTRACT_SOCKETS);
        offer_withdraw(offer, ON_HOST_KERNEL,
                       "gVisor has no host devices, host network or Landlock: use --provider docker");
        offer_withdraw(offer, CAN(SHIELDED_GUEST),
                       "gVisor does not shield its first process, so a command can end its own sandbox");
        offer_withdraw(offer, CAN(CONTROLLING_TERMINAL), "not every release of gVisor has /dev/tty");
        offer_withdraw(offer, CAN(OUT_OF_MEMORY_RECOVERY), "the host sees all of gVisor as one process to kill");
    }
    offer_withdraw(offer, CAN(NETWORK_ADDRESS_RULES),
                   "a container cannot route addresses to the gate: allow the host by name, or use --tier process");
    if (plan->uid == 0)
        offer_withdraw(offer, CAN(ROOT_ONLY_FILES), "root stays root in a container: run Cordon as an ordinary user");
    if (layout_leaves_link_loose(plan))
        offer_withdraw(offer, CAN(PROTECTED_PATHS),
                       "a protected path is a symbolic link, which an engine cannot hold in place: replace it, or "
                       "--unprotect it");
    return 0;
}

static json_t *new_request(enum engine_flavour flavour, const struct engine_address *address, const char *name)
{
    return json_pack("{si so sb ss*}", "flavour", flavour, "address", json_text(address->text), "served_by_root",
                     address->served_by_root, "name", name);
}

/* gVisor's processes are not the host's, so its own kernel counts them. */
static void withdraw_limits(struct offer *offer, enum engine_flavour flavour, const struct limits *applied)
{
    capability_set lost = (applied->memory_bytes ? 0 : CAN(LIMIT_MEMORY) | CAN(OUT_OF_MEMORY_RECOVERY)) |
                          (applied->milli_cpus ? 0 : CAN(LIMIT_CPUS)) |
                          (applied->pids || flavour == ENGINE_GVISOR ? 0 : CAN(LIMIT_PIDS));
    offer_withdraw(offer, lost,
                   "the engine drops this limit: it needs the cgroup controller, which a rootless engine has only when "
                   "cgroup v2 delegates it");
}

static struct limits limits_of(const json_t *object)
{
    return (struct limits){ .memory_bytes = (uint64_t)json_integer_value(json_object_get(object, "memory_bytes")),
                            .milli_cpus = (uint64_t)json_integer_value(json_object_get(object, "milli_cpus")),
                            .pids = (uint64_t)json_integer_value(json_object_get(object, "pids")) };
}

static int examine(enum engine_flavour flavour, struct offer *offer, cordon_error *error)
{
    struct engine_address address;
    AUTO(engine_link_close) struct engine_link link = { 0 };
    int status = engine_locate(flavour, &address, error);
    if (status < 0 || (status = engine_link_open(&link, -1, error)) < 0)
        return status;
    AUTO_JSON json_t *request = new_request(flavour, &address, NULL);
    AUTO_JSON json_t *answer = engine_link_ask(&link, ENGINE_EXAMINE, request, error);
    if (!answer)
        return -error->code;
    struct limits possible = limits_of(answer);
    withdraw_limits(offer, flavour, &possible);
    if (!possible.milli_cpus && !possible.memory_bytes)
        offer_withdraw(offer, METERED_LIMITS, "the engine gives containers no cgroup to meter them by");
    return 0;
}

static json_t *describe(const struct plan *plan, const struct container *container, const struct layout *layout,
                        const char *guest_path)
{
    struct limits limits = layout_limits(plan);
    bool host_network = plan->policy->net == NET_FULL;
    AUTO_JSON json_t *request = new_request(container->flavour, &container->address, container->name);
    json_t *labels = json_pack("{ss ss so so so}", LABEL_OWNER, container->owner, LABEL_LEASE, container->name,
                               "cordon.keeper", json_sprintf("%d", (int)getpid()), "cordon.uid",
                               json_sprintf("%u", plan->uid), "cordon.workspace", json_text(plan->workspace));
    json_t *rest = json_pack("{so ss ss* so sb sb sO sO s{sI sI sI}}", "image", json_text(plan->policy->image), "guest",
                             guest_path, "hostname", host_network ? NULL : LAYOUT_HOSTNAME, "labels", labels,
                             "host_network", host_network, "gate", plan_has_gate(plan), "mounts", layout->mounts,
                             "checks", layout->checks, "limits", "memory_bytes", (json_int_t)limits.memory_bytes,
                             "milli_cpus", (json_int_t)limits.milli_cpus, "pids",
                             (json_int_t)(container->flavour == ENGINE_GVISOR ? 0 : limits.pids));
    return json_object_update_new(request, rest) < 0 ? NULL : take_pointer(&request);
}

/* In the state folder, which no sandbox sees and which, unlike /tmp, a confined engine shares with the host. */
static int make_folder(struct instance *instance, struct container *container, cordon_error *error)
{
    char state[PATH_MAX];
    char parent[PATH_MAX];
    int status = place_state(state, error);
    if (status < 0)
        return status;
    if (!path_join(parent, state, "containers") || make_folders(parent, 0700) < 0 || !realpath(parent, state) ||
        !path_join(container->folder, state, container->name))
        return fail_errno(error, "make the folder '%s'", parent);
    if ((status = cleaner_register(instance->cleaner, LEFTOVER_TREE, container->folder, error)) < 0)
        return status;
    return mkdir(container->folder, 0700) < 0 ? fail_errno(error, "make the folder '%s'", container->folder) : 0;
}

/* The kernel's word counts over the engine's, where it can be had. */
static int read_back_limits(struct instance *instance, const json_t *answer, cordon_error *error)
{
    struct container *container = instance->state;
    struct limits asked = layout_limits(instance->plan);
    struct limits applied = limits_of(json_object_get(answer, "limits"));
    pid_t pid = (pid_t)json_integer_value(json_object_get(answer, "pid"));
    const char *id = json_member_text(answer, "id");
    if (pid > 0 && id) {
        if (!(container->cgroup = cgroup_observe(pid, id, error)))
            return -error->code;
        cgroup_read_limits(container->cgroup, &applied);
    }
    instance->applied.limits = (struct limits){
        .memory_bytes = applied.memory_bytes <= asked.memory_bytes ? applied.memory_bytes : 0,
        .milli_cpus = applied.milli_cpus <= asked.milli_cpus ? applied.milli_cpus : 0,
        .pids = applied.pids <= asked.pids ? applied.pids : 0,
    };
    if (container->flavour == ENGINE_GVISOR)
        instance->guest.setup.processes = asked.pids;
    withdraw_limits(&instance->offer, container->flavour, &instance->applied.limits);
    if (!container->cgroup || !(cgroup_features(container->cgroup) & CGROUP_CPU_TIME))
        offer_withdraw(&instance->offer, METERED_LIMITS, "the container has no cgroup that can be read from here");
    return 0;
}

/* The mounts are the wall. Landlock stands behind them, and closes what they cannot: sockets and signals. */
static void set_rules(struct setup *setup, const json_t *mounts, json_t *volumes)
{
    const char *volume;
    json_t *unused;
    setup_add_rule(setup, "/", PATH_LIST | PATH_READ);
    setup_add_rule(setup, "/dev", PATH_DEVICE);
    setup_add_rule(setup, "/proc", PATH_WRITE);
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (json_is_true(json_object_get(mount, "writable")) || text_equal(json_member_text(mount, "kind"), "private"))
            setup_add_rule(setup, json_member_text(mount, "target"), PATH_WRITE);
    }
    json_object_foreach (volumes, volume, unused)
        setup_add_rule(setup, volume, PATH_WRITE);
}

static void set_walls(struct instance *instance, const struct layout *layout, const json_t *answer)
{
    const struct container *container = instance->state;
    bool offline = instance->plan->policy->net != NET_FULL;
    instance->guest.setup.filter = FILTER_NAMESPACED;
    instance->guest.walls = WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES | WALL_SECCOMP | WALL_PID_NAMESPACE |
                            (offline ? WALL_NETWORK_NAMESPACE | WALL_LOOPBACK_ONLY : 0);
    instance->guest.setup.mute_terminals = container->flavour == ENGINE_GVISOR; /* as in its older releases */
    /* gVisor shows neither these namespaces nor a mount's flags. */
    if (container->flavour == ENGINE_GVISOR)
        return;
    instance->guest.walls |= WALL_MOUNT_NAMESPACE | WALL_IPC_NAMESPACE | WALL_READ_ONLY_ROOT;
    /* An engine's own filter may keep Landlock from the guest, which matters only where something rests on it. */
    int abi = landlock_abi();
    instance->guest.walls |= abi >= (offline ? LANDLOCK_ABI_SOCKET_FILES : LANDLOCK_ABI_SCOPES) ? WALL_LANDLOCK : 0;
    instance->guest.setup.landlock = abi >= LANDLOCK_ABI_REFER;
    instance->guest.setup.close_abstract_sockets = true;
    set_rules(&instance->guest.setup, layout->mounts, json_object_get(answer, "volumes"));
}

static int launch(struct instance *instance, struct container *container, cordon_error *error)
{
    /* An image cannot lay a link in the way of a name that it cannot guess. */
    char guest_path[sizeof(container->name) + 2];
    text_print(guest_path, sizeof(guest_path), "/.%s", container->name);
    const struct layout_request request = { instance->plan, container->folder, guest_path,
                                            .may_run_as_root = !container->address.served_by_root };
    int status = layout_make(&container->layout, &request, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int wire = instance_open_channel(instance, error);
    if (wire < 0 || (status = engine_link_open(&container->link, wire, error)) < 0)
        return wire < 0 ? wire : status;
    instance->guest.tunnelled = true;
    AUTO_JSON json_t *description = describe(instance->plan, container, &container->layout, guest_path);
    container->answer = engine_link_ask(&container->link, ENGINE_RUN, description, error);
    return container->answer ? 0 : -error->code;
}

static int start(enum engine_flavour flavour, struct instance *instance, cordon_error *error)
{
    if (!instance->plan->policy->image)
        return fail(error, CORDON_ERROR_UNAVAILABLE, NO_IMAGE);
    struct container *container = instance->state = malloc(sizeof(*container));
    if (!container)
        return fail_memory(error);
    *container = (struct container){ .flavour = flavour, .name = "cordon-", .lease = -1, .last_usage = USAGE_UNKNOWN };
    size_t used = strlen(container->name);
    int status = text_random(container->name + used, sizeof(container->name) - used, error);
    if (status < 0 || (status = engine_locate(flavour, &container->address, error)) < 0 ||
        (status = container->lease = lease_take(container->name, container->owner, error)) < 0 ||
        (status = make_folder(instance, container, error)) < 0 || (status = launch(instance, container, error)) < 0)
        return status;
    instance->guest.own_root = true;
    instance->guest.ready_within_ms = READY_WITHIN_MS;
    text_print(instance->applied.detail, sizeof(instance->applied.detail), "%s%s",
               flavour == ENGINE_GVISOR ? "gVisor on " : "", json_member_text(container->answer, "engine"));
    layout_adopt_env(json_object_get(container->answer, "env"), &instance->guest.env);
    strings_add_format(&instance->guest.env, "HOME=%s", container->layout.home);
    strings_add_all(&instance->guest.setup.initial_links, &container->layout.initial_links);
    strings_add_all(&instance->guest.setup.initial_files, &container->layout.initial_files);
    set_walls(instance, &container->layout, container->answer);
    return read_back_limits(instance, container->answer, error);
}

static void diagnose(struct instance *instance, cordon_error *error)
{
    struct container *container = instance->state;
    AUTO_JSON json_t *question = json_object();
    cordon_error failure;
    if (error->code != CORDON_ERROR_GONE && error->code != CORDON_ERROR_UNAVAILABLE)
        return;
    AUTO_JSON json_t *answer = engine_link_ask(&container->link, ENGINE_EXPLAIN, question, &failure);
    const char *message = answer ? json_member_text(answer, "message") : failure.message;
    container->ended_out_of_memory = json_is_true(json_object_get(answer, "out_of_memory"));
    if (message)
        error_set(error, (enum cordon_code)error->code, "%s", message);
}

static void keep_known(int64_t *kept, int64_t fresh)
{
    if (fresh > *kept)
        *kept = fresh;
}

/* The cgroup goes with the container, so the last readings are kept. */
static void usage(struct instance *instance, struct usage *out)
{
    struct container *container = instance->state;
    struct usage fresh = container->cgroup ? cgroup_usage(container->cgroup) : USAGE_UNKNOWN;
    keep_known(&container->last_usage.cpu_us, fresh.cpu_us);
    keep_known(&container->last_usage.peak_memory_bytes, fresh.peak_memory_bytes);
    keep_known(&container->last_usage.oom_kills, fresh.oom_kills);
    keep_known(&container->last_usage.refused_forks, fresh.refused_forks);
    *out = container->last_usage;
    if (container->ended_out_of_memory)
        out->oom_kills = out->oom_kills < 0 ? 1 : out->oom_kills + 1;
}

/* A container that was made but never started does not remove itself. */
static void remove_orphan(struct container *container)
{
    AUTO_JSON json_t *request = new_request(container->flavour, &container->address, container->name);
    if (engine_link_open(&container->link, -1, NULL) == 0)
        engine_link_send(&container->link, ENGINE_REMOVE, request, NULL);
    engine_link_close(&container->link);
}

static void destroy(struct instance *instance)
{
    AUTO_FREE struct container *container = take_pointer(&instance->state);
    if (!container)
        return;
    cgroup_destroy(container->cgroup);
    if (!engine_link_close(&container->link))
        remove_orphan(container);
    if (container->folder[0])
        remove_tree(AT_FDCWD, container->folder);
    layout_free(&container->layout);
    json_decref(container->answer);
    close_fd(&container->lease);
}

static int probe_docker(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    return probe(ENGINE_DOCKER, plan, offer, error);
}

static int examine_docker(struct offer *offer, cordon_error *error)
{
    return examine(ENGINE_DOCKER, offer, error);
}

static int start_docker(struct instance *instance, cordon_error *error)
{
    return start(ENGINE_DOCKER, instance, error);
}

const struct provider provider_docker = {
    .name = "docker",
    .tier = TIER_CONTAINER,
    .probe = probe_docker,
    .examine = examine_docker,
    .start = start_docker,
    .diagnose = diagnose,
    .usage = usage,
    .destroy = destroy,
    .inventory = &source_containers,
};

static int probe_podman(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    return probe(ENGINE_PODMAN, plan, offer, error);
}

static int examine_podman(struct offer *offer, cordon_error *error)
{
    return examine(ENGINE_PODMAN, offer, error);
}

static int start_podman(struct instance *instance, cordon_error *error)
{
    return start(ENGINE_PODMAN, instance, error);
}

const struct provider provider_podman = { .name = "podman",
                                          .tier = TIER_CONTAINER,
                                          .probe = probe_podman,
                                          .examine = examine_podman,
                                          .start = start_podman,
                                          .diagnose = diagnose,
                                          .usage = usage,
                                          .destroy = destroy };

static int probe_gvisor(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    return probe(ENGINE_GVISOR, plan, offer, error);
}

static int examine_gvisor(struct offer *offer, cordon_error *error)
{
    return examine(ENGINE_GVISOR, offer, error);
}

static int start_gvisor(struct instance *instance, cordon_error *error)
{
    return start(ENGINE_GVISOR, instance, error);
}

const struct provider provider_gvisor = { .name = "gvisor",
                                          .tier = TIER_CONTAINER,
                                          .probe = probe_gvisor,
                                          .examine = examine_gvisor,
                                          .start = start_gvisor,
                                          .diagnose = diagnose,
                                          .usage = usage,
                                          .destroy = destroy };
