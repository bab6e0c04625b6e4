/* The kubernetes provider. See providers/kubernetes/pod.h for the processes. */
#include "providers/provider.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/kernel.h"
#include "os/program.h"
#include "policy/policy.h"
#include "policy/profile_use.h"
#include "providers/common/image_system.h"
#include "providers/common/json_lookup.h"
#include "providers/common/usage_report.h"
#include "providers/kubernetes/controller_link.h"
#include "providers/kubernetes/inventory.h"
#include "providers/kubernetes/kubectl.h"
#include "providers/kubernetes/manifest.h"
#include "providers/kubernetes/network_gap.h"
#include "providers/kubernetes/pod_requests.h"
#include "providers/offer.h"
#include "workspace/transfer.h"

#include <string.h>

enum {
    NON_ROOT_ID = 65532,         /* for a caller who is root */
    SET_UP_MS = 60 * 60 * 1000,  /* of a pod's life, for its start and a profile's set-up */
    TEARDOWN_MS = 5 * 60 * 1000, /* and for its teardown */
};

#define BY_NETWORK_POLICY (CAN(PRIVATE_LOOPBACK) | CAN(NETWORK_ALLOW_LIST))
#define PIDS_GAP "only the node can limit a pod's processes, and no such limit shows inside: drop --pids"

struct pod {
    char name[sizeof("cordon-") + 16];
    struct cluster cluster;
    struct cluster_settings settings;
    struct volume_mounts mounts;
    struct controller_link link;
    struct pod_requests relay;
    struct reachability reachability;
    uint64_t made_ms, life_ms;
    bool serving; /* the relay has answered, and has not been told to end the guest */
    bool copied_back, out_of_memory;
};

static int probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    char kubectl[PATH_MAX];
    if (!plan->config.kubernetes.guest_image)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "no cluster is set up: name `guest_image` under `kubernetes` in the deployment config");
    int status = program_find_chosen("kubectl", plan->workspace, kubectl, error);
    if (status < 0 || (status = transfer_check_copies(plan, "a pod", error)) < 0)
        return status;
    offer->capabilities =
        CAN_ANYWHERE | CAN(READ_ONLY_ROOT) | CAN(CONFINED_WORKSPACE) | CAN(PRIVATE_TEMP) | CAN(HIDDEN_CREDENTIALS) |
        CAN(PROTECTED_PATHS) | CAN(PROTECTED_METADATA) | CAN(PRIVATE_MOUNTS) | CAN(ROOT_ONLY_FILES) |
        CAN(STAGED_WORKSPACE) | CAN(IMAGE_ROOT) | CAN(NETWORK_DENIAL) | BY_NETWORK_POLICY | CAN(HOST_SOCKET_FILES) |
        CAN(HOST_ABSTRACT_SOCKETS) | CAN(PID_ISOLATION) | CAN(HOST_SIGNALS) | CAN(WHOLE_TREE_KILL) |
        CAN(COMMAND_ALLOW_LIST) | CAN_BY_FILTER | CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS);
    offer_copies(offer);
    offer_withdraw(offer, CAN(DEVICE_GRANTS) | CAN(HOST_NETWORK), "a pod has none of this host's devices or network");
    offer_withdraw(offer, CAN(OUT_OF_MEMORY_RECOVERY),
                   "under cgroup v2 the kubelet has a container killed as a whole: raise --memory");
    if (plan->config.kubernetes.runtime_class)
        offer_withdraw(offer, CAN(SHIELDED_GUEST) | CAN(CONTROLLING_TERMINAL),
                       "the runtime class may be gVisor's, which does not promise it");
    else
        offer->capabilities |= CAN(SHIELDED_GUEST);
    offer_withdraw(
        offer, CAN(SNAPSHOTS),
        "a pod's files are in the cluster: fetch them with `cordon cp`, or use a container here or --on HOST");
    offer_withdraw(offer, CAN(NETWORK_ADDRESS_RULES), "a pod reaches hosts by name only");
    offer_withdraw(offer, CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY),
                   "a pod runs on while it is out of reach, unmetered: use --cpus with --timeout");
    return 0;
}

/* activeDeadlineSeconds can only be shortened, so it has to leave room for `extend`. The relay holds the TTL itself. */
static uint64_t life_of(const struct plan *plan, uint64_t usual_ms)
{
    const cordon_policy *policy = plan->policy;
    uint64_t least_ms = policy->limits.timeout_ms;
    uint64_t most_ms = plan->one_shot ? least_ms : policy->profile ? policy->profile->ttl.max_ms : 0;
    if (!plan->one_shot)
        profile_choose_ttl(policy->profile, policy->ttl_ms, &least_ms, NULL);
    if (most_ms && most_ms + SET_UP_MS < usual_ms)
        return most_ms + SET_UP_MS;
    return least_ms + SET_UP_MS > usual_ms ? least_ms + SET_UP_MS : usual_ms;
}

static void destroy(struct instance *instance)
{
    AUTO_FREE struct pod *pod = take_pointer(&instance->state);
    instance->reachability = NULL;
    if (!pod)
        return;
    files_link_close(&pod->relay.link);
    enum removal removal = controller_link_close(&pod->link);
    if (removal == REMOVAL_ABANDONED && kubectl_delete_pod(&pod->cluster, pod->name, NULL) == 0)
        removal = REMOVAL_DONE;
    AUTO_FREE char *notice =
        text_format("the pod %s may not be gone yet%s", pod->name,
                    removal == REMOVAL_PENDING ? ": it is removed once the cluster answers" : ": see `cordon stale`");
    if (removal != REMOVAL_DONE && notice)
        progress_tell(notice);
    volume_mounts_free(&pod->mounts);
    json_decref(pod->reachability.address);
}

static int prepare(struct instance *instance, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    struct pod *pod = instance->state = malloc(sizeof(*pod));
    if (!pod)
        return fail_memory(error);
    *pod = (struct pod){ .name = "cordon-",
                         .settings = cluster_settings_complete(&plan->config.kubernetes),
                         .link = NO_CONTROLLER_LINK,
                         .relay = { NO_FILES_LINK, .usage = USAGE_UNKNOWN },
                         .made_ms = clock_now_ms() };
    uid_t uid = pod->settings.run_as_user ? (uid_t)pod->settings.run_as_user : plan->uid;
    uid = uid && uid <= INT32_MAX ? uid : NON_ROOT_ID;
    gid_t gid = uid == plan->uid && plan->gid && plan->gid <= INT32_MAX ? plan->gid : uid;
    pod->mounts = (struct volume_mounts){
        plan, instance->stage, instance->grants, uid, gid, .user = plan->uid ? plan->user : "cordon"
    };
    pod->life_ms = life_of(plan, pod->settings.max_lifetime_ms);
    size_t used = strlen(pod->name);
    int status = text_random(pod->name + used, sizeof(pod->name) - used, error);
    if (status < 0 || (status = volume_mounts_make(&pod->mounts, error)) < 0)
        return status;
    return cluster_find(&pod->cluster, &pod->settings, plan->workspace, error);
}

/* Withdraws what rests on a network policy, unless one has been seen to hold. */
static int request_pod(struct pod *pod, enum controller_message type, struct offer *offer, cordon_error *error)
{
    const struct plan *plan = pod->mounts.plan;
    const struct cluster_settings *settings = &pod->settings;
    const struct pod_spec spec = { settings, pod->name, pod->mounts.uid, pod->mounts.gid, pod->life_ms + TEARDOWN_MS };
    int status = controller_link_open(&pod->link, error);
    if (status < 0)
        return status;
    AUTO_JSON json_t *request = json_pack(
        "{so ss so so sI sI sI sI sb sb}", "cluster", cluster_json(&pod->cluster), "name", pod->name, "pod",
        manifest_sandbox(&spec, &pod->mounts), "peer", manifest_peer(&spec), "schedule_timeout_ms",
        (json_int_t)settings->schedule_timeout_ms, "start_timeout_ms", (json_int_t)settings->start_timeout_ms,
        "reconnect_timeout_ms", (json_int_t)settings->reconnect_timeout_ms, "lifetime_ms", (json_int_t)spec.lifetime_ms,
        "one_shot", plan->one_shot, "needs_isolation", plan_has_gate(plan) && plan->isolation.mode < MODE_PERMISSIVE);
    AUTO_JSON json_t *answer = helper_link_ask(&pod->link.helper, type, request, error);
    if (!answer)
        return -error->code;
    enum network_gap gap = (enum network_gap)json_number_at(answer, "network_gap");
    if (gap != NETWORK_GAP_NONE)
        offer_withdraw(offer, BY_NETWORK_POLICY, network_gap_text(gap));
    return 0;
}

static void release_plan(struct plan **plan)
{
    plan_free(*plan);
}

static int examine(struct offer *offer, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy)
        return -error->code;
    policy->empty_workspace = true;
    AUTO(release_plan) struct plan *plan = plan_make(policy, true, error);
    AUTO(destroy) struct instance instance = { .plan = plan };
    if (!plan)
        return -error->code;
    int status = prepare(&instance, error);
    offer_withdraw(offer, CAN(LIMIT_PIDS), PIDS_GAP);
    return status < 0 ? status : request_pod(instance.state, CONTROLLER_EXAMINE, offer, error);
}

static void diagnose(struct instance *instance, cordon_error *error)
{
    struct pod *pod = instance->state;
    if (!pod->copied_back)
        pod->out_of_memory |= helper_link_explain(&pod->link.helper, error);
}

static int load(struct instance *instance, cordon_error *error)
{
    struct pod *pod = instance->state;
    AUTO_FILES_LINK loader = { .socket = take_fd(&pod->link.fds[CONTROLLER_TRANSFER_FD]),
                               .timeout_ms = FILES_TIMEOUT_MS };
    int status = volume_mounts_load(&pod->mounts, &loader, error);
    files_link_close(&loader);
    if (status < 0 && status != -CORDON_ERROR_GONE)
        return status;
    /* Where the substream has closed, cordon-kube knows why. */
    AUTO_JSON json_t *answer = helper_link_receive(&pod->link.helper, error);
    return answer ? status : -error->code;
}

/* The cgroup's own figure counts where it can be read. Another runtime's containers show cgroups that say nothing of
 * the limits around them, which the kubelet has applied. */
static uint64_t verified(const struct pod *pod, uint64_t seen, uint64_t asked)
{
    if (seen && seen <= asked)
        return seen;
    return seen == POD_LIMIT_UNKNOWN || pod->settings.runtime_class ? asked : 0;
}

static void adopt_report(struct instance *instance, const struct pod_report *report)
{
    const struct pod *pod = instance->state;
    const struct limits asked = image_system_limits(instance->plan);
    struct limits *applied = &instance->applied.limits;
    *applied = (struct limits){ .memory_bytes = verified(pod, report->limits.memory_bytes, asked.memory_bytes),
                                .milli_cpus = verified(pod, report->limits.milli_cpus, asked.milli_cpus),
                                .pids = report->limits.pids <= asked.pids ? report->limits.pids : 0 };
    offer_withdraw(&instance->offer,
                   (applied->memory_bytes ? 0 : CAN(LIMIT_MEMORY)) | (applied->milli_cpus ? 0 : CAN(LIMIT_CPUS)),
                   "the node does not apply this limit: see its kubelet's settings");
    if (!applied->pids)
        offer_withdraw(&instance->offer, CAN(LIMIT_PIDS), PIDS_GAP);
    if (report->landlock_abi < LANDLOCK_ABI_REFER)
        offer_withdraw(&instance->offer, CAN(COMMAND_ALLOW_LIST), "the pod has no Landlock, or may not use it");
    image_system_adopt_env(report->variables, &instance->guest.env);
    strings_add_format(&instance->guest.env, "HOME=%s", pod->mounts.home);
    strings_add_format(&instance->guest.env, "USER=%s", pod->mounts.user);
    strings_add_format(&instance->guest.env, "LOGNAME=%s", pod->mounts.user);
}

/* As in a virtual machine, the numbers of another kernel's namespaces prove nothing, and the mounts say what may be
 * used. gVisor does not show a mount's flags. */
static void set_walls(struct instance *instance)
{
    const struct pod *pod = instance->state;
    struct setup *setup = &instance->guest.setup;
    bool isolated = instance->offer.capabilities & CAN(PRIVATE_LOOPBACK);
    setup->filter = isolated ? FILTER_NAMESPACED : FILTER_NAMESPACED_OFFLINE;
    setup->landlock = instance->plan->required & instance->offer.capabilities & CAN(COMMAND_ALLOW_LIST);
    setup_add_rule(setup, "/", PATH_LIST | PATH_READ | PATH_WRITE | PATH_DEVICE);
    instance->guest.walls = WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES | WALL_SECCOMP |
                            (pod->settings.runtime_class ? 0 : WALL_READ_ONLY_ROOT) |
                            (setup->landlock ? WALL_LANDLOCK : 0);
    instance->applied.network_detail = isolated ? "NetworkPolicy, seen to hold between pods" : NULL;
    text_print(instance->applied.detail, sizeof(instance->applied.detail), "pod %s/%s%s%s", pod->cluster.namespace,
               pod->name, pod->settings.runtime_class ? " of the runtime class " : "",
               pod->settings.runtime_class ? pod->settings.runtime_class : "");
}

static int connect_to_relay(struct instance *instance, cordon_error *error)
{
    struct pod *pod = instance->state;
    struct pod_report report = { 0 };
    pod->relay.link =
        (struct files_link){ take_fd(&pod->link.fds[CONTROLLER_SERVICE_FD]), .timeout_ms = FILES_TIMEOUT_MS };
    pod->relay.lost = pod->link.fds[CONTROLLER_LOST_FD];
    int status = pod_requests_report(&pod->relay, pod->settings.start_timeout_ms, &report, error);
    if (status == 0)
        adopt_report(instance, &report);
    json_decref(report.variables);
    if (status == -CORDON_ERROR_GONE)
        diagnose(instance, error);
    pod->serving = status == 0;
    return status;
}

static int start(struct instance *instance, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    if (!plan->policy->image)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a pod needs an image: name one with --image");
    int status = prepare(instance, error);
    struct pod *pod = instance->state;
    if (status < 0 || (status = request_pod(pod, CONTROLLER_RUN, &instance->offer, error)) < 0 ||
        (plan->isolation.mode < MODE_PERMISSIVE && (status = offer_check(&instance->offer, plan, error)) < 0) ||
        (status = load(instance, error)) < 0 || (status = connect_to_relay(instance, error)) < 0)
        return status;
    pod->reachability = (struct reachability){
        pod->link.fds[CONTROLLER_LOST_FD], pod->link.helper.socket, pod->settings.reconnect_timeout_ms, "pod",
        json_pack("{ss ss ss}", "context", pod->cluster.context, "namespace", pod->cluster.namespace, "name", pod->name)
    };
    instance->reachability = &pod->reachability;
    instance->guest.channel = take_fd(&pod->link.fds[CONTROLLER_CHANNEL_FD]);
    instance->guest.tunnelled = instance->guest.own_root = true;
    set_walls(instance);
    return 0;
}

/* A second is kept back for the time that passes until it is asked for. */
static uint64_t life_left_ms(const struct instance *instance)
{
    const struct pod *pod = instance->state;
    uint64_t used_ms = clock_now_ms() - pod->made_ms + 1000;
    return used_ms < pod->life_ms ? pod->life_ms - used_ms : 0;
}

static int set_deadline(struct instance *instance, uint64_t left_ms, cordon_error *error)
{
    char most[QUANTITY_TEXT_SIZE];
    struct pod *pod = instance->state;
    if (left_ms && clock_now_ms() - pod->made_ms + left_ms > pod->life_ms)
        return fail(error, CORDON_ERROR_LIMIT,
                    "this pod can live for %s in all, which Kubernetes cannot lengthen: for the next one, raise "
                    "max_lifetime in the deployment config",
                    format_duration(pod->life_ms, most));
    return pod_requests_set_deadline(&pod->relay, left_ms, error);
}

/* The cgroup goes with the container, so a kill that took the guest too is known only from the cluster. */
static void usage(struct instance *instance, struct usage *out)
{
    struct pod *pod = instance->state;
    if (pod->serving)
        pod_requests_update_usage(&pod->relay);
    *out = pod->relay.usage;
    if (pod->out_of_memory)
        usage_report_add_oom_kill(out);
}

static int take_back(struct pod *pod, struct stage *stage, size_t root, const char *path, cordon_error *error)
{
    const char *place = volume_mounts_place_of(&pod->mounts, path);
    int status = place ? pod_requests_ask_for_tree(&pod->relay, place, error) : 0;
    return status < 0 || !place ? status : stage_receive(stage, root, &pod->relay.link, error);
}

static int copy_back(struct instance *instance, cordon_error *error)
{
    struct pod *pod = instance->state;
    struct stage *stage = instance->stage;
    int status = 0;
    pod->serving = false;
    for (size_t i = 0; status >= 0 && stage && i < stage->root_count; i++)
        status = take_back(pod, stage, i, stage->roots[i].path, error);
    for (struct stage *grant = instance->grants; status >= 0 && grant; grant = grant->next)
        status = take_back(pod, grant, 0, grant->shown_at, error);
    if (status == -CORDON_ERROR_GONE)
        diagnose(instance, error);
    pod->copied_back = true;
    return status;
}

static const struct transfer_ops transfer_ops = { .copy_back = copy_back };

static const struct remote_ops remote_ops = { .set_deadline = set_deadline, .life_left_ms = life_left_ms };

const struct provider provider_kubernetes = {
    .name = "kubernetes",
    .tier = TIER_CONTAINER,
    .only_by_name = true,
    .probe = probe,
    .examine = examine,
    .start = start,
    .diagnose = diagnose,
    .usage = usage,
    .destroy = destroy,
    .inventory = &kubernetes_inventory,
    .remote = &remote_ops,
    .transfer = &transfer_ops,
};
