#include "providers/kubernetes/manifest.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/image_system.h"
#include "providers/common/json_lookup.h"
#include "providers/kubernetes/pod.h"

#include <inttypes.h>

#define VOLUME_FILES "files"
#define VOLUME_RUN "run"
#define VOLUME_SHARED_MEMORY "shm"

/* What the scheduler sets aside where nothing is stated, and what Cordon's own containers get. */
static const struct limits default_requests = { .memory_bytes = 64 << 20, .milli_cpus = 50 };
static const struct limits own_requests = { .memory_bytes = 16 << 20, .milli_cpus = 10 };
static const struct limits own_limits = { .memory_bytes = 256 << 20, .milli_cpus = 1000 };

static json_t *amounts(const struct limits *limits)
{
    return json_pack("{so so}", "memory", json_sprintf("%" PRIu64, limits->memory_bytes), "cpu",
                     json_sprintf("%" PRIu64 "m", limits->milli_cpus));
}

/* Takes `command` and `mounts`. */
static json_t *container(const char *name, const char *image, json_t *command, json_t *mounts,
                         const struct limits *requests, const struct limits *limits)
{
    return json_pack("{ss so so so ss ss s{so so} s{sb sb s{s[s]}}}", "name", name, "image", json_text(image),
                     "command", command, "volumeMounts", mounts, "workingDir", "/", "terminationMessagePolicy",
                     "FallbackToLogsOnError", "resources", "requests", amounts(requests), "limits", amounts(limits),
                     "securityContext", "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                     "capabilities", "drop", "ALL");
}

static json_t *own_container(const struct pod_spec *spec, const char *name, const char *command_name,
                             uint64_t timeout_ms, json_t *mounts)
{
    json_t *command = json_pack("[s s o]", POD_PROGRAM, command_name, json_sprintf("%" PRIu64 "ms", timeout_ms));
    return container(name, spec->settings->guest_image, command, mounts, &own_requests, &own_limits);
}

static json_t *own_mounts(void)
{
    return json_pack("[{ss ss} {ss ss}]", "name", VOLUME_FILES, "mountPath", POD_VOLUME, "name", VOLUME_RUN,
                     "mountPath", POD_RUN);
}

static json_t *part_of_volume(const char *path, const char *place, bool read_only)
{
    return json_pack("{ss ss ss sb}", "name", VOLUME_FILES, "mountPath", path, "subPath", place, "readOnly", read_only);
}

/* An image cannot lay a link in the way of a name that it cannot guess. */
static json_t *sandbox_container(const struct pod_spec *spec, const struct volume_mounts *view)
{
    char programs[64];
    const cordon_policy *policy = view->plan->policy;
    const struct limits limits = image_system_limits(view->plan);
    const struct limits requests = { policy->limits.memory_bytes ? limits.memory_bytes : default_requests.memory_bytes,
                                     .milli_cpus =
                                         policy->limits.milli_cpus ? limits.milli_cpus : default_requests.milli_cpus };
    text_print(programs, sizeof(programs), "/.%s", spec->name);
    AUTO_JSON json_t *mounts = json_pack("[o {ss ss}]", part_of_volume(programs, POD_PROGRAMS, true), "name",
                                         VOLUME_SHARED_MEMORY, "mountPath", "/dev/shm");
    for (const struct volume_mount *each = view->items; each < view->items + view->count; each++)
        if (json_array_append_new(mounts, part_of_volume(each->path, each->place, each->read_only)) < 0)
            return NULL;
    json_t *command = json_pack("[o s o]", json_sprintf("%s" POD_PROGRAM, programs), POD_COMMAND_ENTER,
                                json_sprintf("%s" POD_GUEST, programs));
    AUTO_JSON json_t *made = container(CONTAINER_SANDBOX, policy->image ? policy->image : spec->settings->guest_image,
                                       command, take_pointer(&mounts), &requests, &limits);
    json_t *log = json_sprintf("%s/" CLOSED_LOG, programs);
    return json_object_set_new(made, "terminationMessagePath", log) < 0 ? NULL : take_pointer(&made);
}

/* Takes `contents`, which is the rest of the spec. The two meshes' marks keep their sidecars out. */
static json_t *pod(const struct pod_spec *spec, const char *role, json_t *contents)
{
    const struct cluster_settings *settings = spec->settings;
    json_t *secrets = settings->image_pull_secret ? json_pack("[{ss}]", "name", settings->image_pull_secret) : NULL;
    json_t *metadata =
        json_pack("{ss s{ss ss ss} s{ss}}", "name", spec->name, "labels", LABEL_MANAGER, MANAGER, LABEL_ROLE, role,
                  "sidecar.istio.io/inject", "false", "annotations", "linkerd.io/inject", "disabled");
    json_t *context = json_pack("{sb sI sI s{ss}}", "runAsNonRoot", true, "runAsUser", (json_int_t)spec->uid,
                                "runAsGroup", (json_int_t)spec->gid, "seccompProfile", "type", "RuntimeDefault");
    AUTO_JSON json_t *made = json_pack(
        "{ss ss so s{ss sb sb si sI ss so ss* so* s{ss}}}", "apiVersion", "v1", "kind", "Pod", "metadata", metadata,
        "spec", "restartPolicy", "Never", "automountServiceAccountToken", false, "enableServiceLinks", false,
        "terminationGracePeriodSeconds", 1, "activeDeadlineSeconds", (json_int_t)((spec->lifetime_ms + 999) / 1000),
        "hostname", IMAGE_HOSTNAME, "securityContext", context, "runtimeClassName", settings->runtime_class,
        "imagePullSecrets", secrets, "nodeSelector", "kubernetes.io/os", "linux");
    return json_object_update_new(json_at(made, "spec"), contents) < 0 ? NULL : take_pointer(&made);
}

json_t *manifest_sandbox(const struct pod_spec *spec, const struct volume_mounts *view)
{
    const struct plan *plan = view->plan;
    uint64_t timeout_ms = spec->settings->reconnect_timeout_ms;
    json_t *volumes = json_pack("[{ss s{so}} {ss s{ss}} {ss s{ss}}]", "name", VOLUME_FILES, "emptyDir", "sizeLimit",
                                json_sprintf("%" PRIu64, spec->settings->disk_bytes), "name", VOLUME_RUN, "emptyDir",
                                "medium", "Memory", "name", VOLUME_SHARED_MEMORY, "emptyDir", "medium", "Memory");
    /* The loader also waits out the check of the network policy. */
    json_t *loader =
        own_container(spec, CONTAINER_LOAD, POD_COMMAND_LOAD, spec->settings->start_timeout_ms, own_mounts());
    json_t *relay = own_container(spec, CONTAINER_RELAY, POD_COMMAND_RELAY, timeout_ms, own_mounts());
    AUTO_JSON json_t *made = pod(spec, ROLE_SANDBOX,
                                 json_pack("{so s[o] s[oo]}", "volumes", volumes, "initContainers", loader,
                                           "containers", sandbox_container(spec, view), relay));
    int status = made ? 0 : -1;
    if (plan->id[0])
        status |= json_object_set_new(json_at(made, "metadata.labels"), LABEL_SANDBOX, json_string(plan->id));
    if (plan_has_gate(plan))
        status |=
            json_object_set_new(json_at(made, "spec.securityContext"), "sysctls",
                                json_pack("[{ss ss}]", "name", "net.ipv4.ip_unprivileged_port_start", "value", "0"));
    return status < 0 ? NULL : take_pointer(&made);
}

json_t *manifest_peer(const struct pod_spec *spec)
{
    struct pod_spec brief = *spec;
    brief.lifetime_ms = spec->settings->start_timeout_ms;
    json_t *listener = own_container(spec, CONTAINER_LOAD, POD_COMMAND_LISTEN, brief.lifetime_ms, json_array());
    return pod(&brief, ROLE_PEER, json_pack("{s[o]}", "containers", listener));
}

static bool is_unchanged(const json_t *sent, const json_t *admitted, const char *path)
{
    const json_t *before = json_at(sent, path);
    const json_t *after = json_at(admitted, path);
    if (json_is_array(before) || json_is_array(after))
        return json_array_size(before) == json_array_size(after);
    return before ? json_equal(before, after) : !json_is_true(after);
}

int manifest_check_admitted(const json_t *sent, const json_t *admitted, cordon_error *error)
{
    static const char *const paths[] = {
        "spec.containers",       "spec.initContainers", "spec.volumes", "spec.automountServiceAccountToken",
        "spec.hostNetwork",      "spec.hostPID",        "spec.hostIPC", "spec.shareProcessNamespace",
        "spec.runtimeClassName",
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (!is_unchanged(sent, admitted, paths[i]))
            return fail(error, CORDON_ERROR_REFUSED,
                        "the cluster's admission changes the pod's %s: exempt the namespace from what does that",
                        paths[i]);
    return 0;
}
