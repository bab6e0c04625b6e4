/* The docker, podman and gvisor providers. See engine.h for the processes. */
#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/resource_group.h"
#include "os/user_namespace.h"
#include "policy/policy.h"
#include "providers/common/helper_link.h"
#include "providers/common/host_kernel.h"
#include "providers/common/image_mounts.h"
#include "providers/common/image_system.h"
#include "providers/common/usage_report.h"
#include "providers/container/engine.h"
#include "providers/container/engine_address.h"
#include "providers/container/engine_limits.h"
#include "providers/container/inventory.h"
#include "providers/container/leased_folder.h"
#include "store/lease.h"

#include <fcntl.h>

enum { READY_WITHIN_MS = 30000 };

#define NEEDS_IMAGE "a container needs an image: name one with --image, or as container_image in the deployment config"
#define METERED_LIMITS (CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY))
#define ON_HOST_KERNEL (CAN(DEVICE_GRANTS) | CAN(HOST_NETWORK) | CAN(COMMAND_ALLOW_LIST))

struct container_state {
    enum engine_flavour flavour;
    struct engine_address address;
    struct helper_link link;
    struct leased_folder folder;
    struct image_mounts image_mounts;
    json_t *answer;                /* to ENGINE_RUN */
    struct resource_group *cgroup; /* the engine's, if it can be seen from here */
    struct usage last_usage;
    bool ended_out_of_memory;
    int user_namespace; /* in which a snapshot can read files that are closed to their owner; or -1 */
};

static int probe(enum engine_flavour flavour, const struct plan *plan, struct offer *offer, cordon_error *error)
{
    struct engine_address address;
    int status = engine_address_find(flavour, &address, error);
    if (status < 0)
        return status;
    /* `doctor` probes with a plan that asks for no container. */
    if (!plan->policy->image && policy_tier(plan->policy) == TIER_CONTAINER)
        return fail(error, CORDON_ERROR_UNAVAILABLE, NEEDS_IMAGE);
    host_kernel_offer(offer, plan);
    offer_mounts_only(offer);
    offer->capabilities |= CAN(IMAGE_ROOT) | CAN(STAGED_WORKSPACE) | CAN(NETWORK_ALLOW_LIST) | CAN(LIMIT_MEMORY) |
                           CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS) | METERED_LIMITS | CAN(OUT_OF_MEMORY_RECOVERY) |
                           CAN(KEPT_HOME) | CAN(SNAPSHOTS);
    if (flavour == ENGINE_GVISOR) {
        offer->capabilities |= CAN(HOST_SOCKET_FILES) | CAN(HOST_ABSTRACT_SOCKETS);
        offer_withdraw(offer, ON_HOST_KERNEL,
                       "gVisor has no host devices, host network or Landlock: use --provider docker");
        offer_withdraw(offer, CAN(SHIELDED_GUEST),
                       "gVisor does not shield its first process, so a command can end its own sandbox");
        offer_withdraw(offer, CAN(SOCKET_GRANTS), "gVisor reaches none of the host's sockets: use --provider docker");
        offer_withdraw(offer, CAN(CONTROLLING_TERMINAL), "not every release of gVisor has /dev/tty");
        offer_withdraw(offer, CAN(OUT_OF_MEMORY_RECOVERY), "the host sees all of gVisor as one process to kill");
    }
    offer_withdraw(offer, CAN(NETWORK_ADDRESS_RULES),
                   "a container reaches hosts by name only: allow the host by name, or use --tier process");
    if (plan->uid == 0)
        offer_withdraw(offer, CAN(ROOT_ONLY_FILES), "root stays root in a container: run Cordon as an ordinary user");
    if (image_mounts_leave_link_unprotected(plan))
        offer_withdraw(offer, CAN(PROTECTED_PATHS), IMAGE_MOUNTS_LINK_GAP);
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
    offer_withdraw(offer, lost, ENGINE_LIMITS_GAP);
}

static int examine(enum engine_flavour flavour, struct offer *offer, cordon_error *error)
{
    struct engine_address address;
    int status = engine_address_find(flavour, &address, error);
    if (status < 0)
        return status;
    AUTO_JSON json_t *answer =
        engine_ask_once(ENGINE_JOB, ENGINE_EXAMINE, address.text, new_request(flavour, &address, NULL), error);
    if (!answer)
        return -error->code;
    struct limits possible = engine_limits_parse(answer);
    withdraw_limits(offer, flavour, &possible);
    if (!possible.milli_cpus && !possible.memory_bytes)
        offer_withdraw(offer, METERED_LIMITS, "the engine gives containers no cgroup to meter them by");
    return 0;
}

static json_t *describe(const struct plan *plan, const struct container_state *container,
                        const struct image_mounts *image_mounts, const char *guest_path)
{
    struct limits limits = image_system_limits(plan);
    if (container->flavour == ENGINE_GVISOR)
        limits.pids = 0;
    bool host_network = plan->policy->net == NET_FULL;
    AUTO_JSON json_t *request = new_request(container->flavour, &container->address, container->folder.name);
    json_t *labels = json_pack("{ss ss so so so}", LABEL_OWNER, container->folder.owner, LABEL_LEASE,
                               container->folder.name, "cordon.keeper", json_sprintf("%d", (int)getpid()), "cordon.uid",
                               json_sprintf("%u", plan->uid), "cordon.workspace", json_text(plan->workspace));
    json_t *rest = json_pack("{so ss ss* so sb sb sO sO so}", "image", json_text(plan->policy->image), "guest",
                             guest_path, "hostname", host_network ? NULL : IMAGE_HOSTNAME, "labels", labels,
                             "host_network", host_network, "gate", plan_has_gate(plan), "mounts", image_mounts->list,
                             "checks", image_mounts->checks, "limits", engine_limits_json(limits));
    return json_object_update_new(request, rest) < 0 ? NULL : take_pointer(&request);
}

/* What the kernel holds counts over what the engine says, where the cgroup can be read. */
static int read_back_limits(struct instance *instance, const json_t *answer, cordon_error *error)
{
    struct container_state *container = instance->state;
    struct limits asked = image_system_limits(instance->plan);
    struct limits applied = engine_limits_parse(json_object_get(answer, "limits"));
    pid_t pid = (pid_t)json_integer_value(json_object_get(answer, "pid"));
    const char *id = json_member_text(answer, "id");
    if (pid > 0 && id) {
        if (!(container->cgroup = resource_group_observe(pid, id, error)))
            return -error->code;
        resource_group_read_limits(container->cgroup, &applied);
    }
    instance->applied.limits = applied;
    engine_limits_keep_if_within(&instance->applied.limits, applied, asked);
    if (container->flavour == ENGINE_GVISOR)
        instance->guest.setup.processes = asked.pids;
    withdraw_limits(&instance->offer, container->flavour, &instance->applied.limits);
    if (!container->cgroup || !(resource_group_features(container->cgroup) & RESOURCE_CPU_TIME))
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

static void set_walls(struct instance *instance, const struct image_mounts *image_mounts, const json_t *answer)
{
    const struct container_state *container = instance->state;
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
    int abi = kernel_landlock_abi();
    instance->guest.walls |= abi >= (offline ? LANDLOCK_ABI_SOCKET_FILES : LANDLOCK_ABI_SCOPES) ? WALL_LANDLOCK : 0;
    instance->guest.setup.landlock = abi >= LANDLOCK_ABI_REFER;
    instance->guest.setup.close_abstract_sockets = true;
    set_rules(&instance->guest.setup, image_mounts->list, json_object_get(answer, "volumes"));
}

static int launch(struct instance *instance, struct container_state *container, cordon_error *error)
{
    /* An image cannot lay a link in the way of a name that it cannot guess. */
    char guest_path[sizeof(container->folder.name) + 2];
    text_print(guest_path, sizeof(guest_path), "/.%s", container->folder.name);
    const struct image_mounts_request request = { instance->plan, container->folder.path, guest_path,
                                                  .may_run_as_root = !container->address.served_by_root };
    int status = image_mounts_make(&container->image_mounts, &request, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int channel = provider_open_channel(instance, error);
    if (channel < 0 || (status = engine_connect(&container->link, ENGINE_JOB, channel, error)) < 0)
        return channel < 0 ? channel : status;
    if ((status = cleaner_register_helper(instance->cleaner, container->link.pid, error)) < 0)
        return status;
    instance->guest.tunnelled = true;
    AUTO_JSON json_t *description = describe(instance->plan, container, &container->image_mounts, guest_path);
    container->answer = helper_link_ask(&container->link, ENGINE_RUN, description, error);
    return container->answer ? 0 : -error->code;
}

static int start(enum engine_flavour flavour, struct instance *instance, cordon_error *error)
{
    if (!instance->plan->policy->image)
        return fail(error, CORDON_ERROR_UNAVAILABLE, NEEDS_IMAGE);
    struct container_state *container = instance->state = malloc(sizeof(*container));
    if (!container)
        return fail_memory(error);
    *container =
        (struct container_state){ .flavour = flavour, .folder = NO_LEASED_FOLDER, .last_usage = USAGE_UNKNOWN };
    container->user_namespace = instance->plan->one_shot || geteuid() == 0 ? -1 : user_namespace_open();
    int status = engine_address_find(flavour, &container->address, error);
    if (status < 0 || (status = leased_folder_make(&container->folder, "containers", instance->cleaner, error)) < 0 ||
        (status = launch(instance, container, error)) < 0)
        return status;
    instance->guest.own_root = true;
    instance->guest.ready_within_ms = READY_WITHIN_MS;
    text_print(instance->applied.detail, sizeof(instance->applied.detail), "%s%s",
               flavour == ENGINE_GVISOR ? "gVisor on " : "", json_member_text(container->answer, "engine"));
    image_system_adopt_env(json_object_get(container->answer, "env"), &instance->guest.env);
    image_mounts_tell_guest(&container->image_mounts, &instance->guest);
    set_walls(instance, &container->image_mounts, container->answer);
    return read_back_limits(instance, container->answer, error);
}

static void diagnose(struct instance *instance, cordon_error *error)
{
    struct container_state *container = instance->state;
    container->ended_out_of_memory |= helper_link_explain(&container->link, error);
}

static void usage(struct instance *instance, struct usage *out)
{
    struct container_state *container = instance->state;
    if (container->cgroup)
        usage_report_merge(&container->last_usage, resource_group_usage(container->cgroup));
    *out = container->last_usage;
    if (container->ended_out_of_memory)
        usage_report_add_oom_kill(out);
}

/* A container that was made but never started does not remove itself. */
static void remove_orphan(struct container_state *container)
{
    AUTO_JSON json_t *request = new_request(container->flavour, &container->address, container->folder.name);
    if (engine_connect(&container->link, ENGINE_JOB, -1, NULL) == 0)
        helper_link_send(&container->link, ENGINE_REMOVE, request, NULL);
    helper_link_close(&container->link);
}

static void destroy(struct instance *instance)
{
    AUTO_FREE struct container_state *container = take_pointer(&instance->state);
    if (!container)
        return;
    resource_group_destroy(container->cgroup);
    close_fd(&container->user_namespace);
    if (!helper_link_close(&container->link))
        remove_orphan(container);
    leased_folder_remove(&container->folder);
    image_mounts_free(&container->image_mounts);
    json_decref(container->answer);
}

/* The trees themselves have come through the guest. */
static int list_trees(struct instance *instance, struct written_trees *trees, cordon_error *error)
{
    const struct container_state *container = instance->state;
    if (container->user_namespace >= 0 &&
        (trees->user_namespace = fcntl(container->user_namespace, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "reach the sandbox's files");
    return 0;
}

static const struct snapshot_ops snapshot_ops = { .list_trees = list_trees, .takes_copies = true };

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
    .snapshots = &snapshot_ops,
    .inventory = &container_inventory,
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
                                          .destroy = destroy,
                                          .snapshots = &snapshot_ops };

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
                                          .destroy = destroy,
                                          .snapshots = &snapshot_ops };
