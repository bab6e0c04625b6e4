#include "providers/kubernetes/helper/pods.h"

#include "base/scope.h"
#include "os/clock.h"
#include "providers/common/json_lookup.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/helper/pod_status.h"
#include "providers/kubernetes/manifest.h"

#include <poll.h>
#include <string.h>

enum {
    REMOVAL_TIMEOUT_MS = 15 * 60 * 1000,
    BUSY_NODE_MS = 120 * 1000,
    MAX_PAUSE_MS = 8000,
};

static int submit(const struct controller *controller, const json_t *pod, const char *dry_run, bool *may_exist,
                  cordon_error *error)
{
    AUTO_JSON json_t *admitted =
        kubectl_json(&controller->cluster,
                     ARGUMENTS("create", dry_run, "--validate=false", "--output=json", "--filename=-"), pod, error);
    *may_exist = admitted || error->code != CORDON_ERROR_REFUSED;
    if (admitted)
        return manifest_check_admitted(pod, admitted, error);
    error_prefix(error, "cannot create a pod in the namespace '%s'", controller->cluster.namespace);
    return -error->code;
}

int pods_dry_run(const struct controller *controller, const json_t *manifest, cordon_error *error)
{
    return submit(controller, manifest, "--dry-run=server", &(bool){ false }, error);
}

int pods_create(struct controller *controller, const json_t *manifest, const char *name, const char *role,
                cordon_error *error)
{
    AUTO_JSON json_t *pod = json_deep_copy(manifest);
    json_t *labels =
        json_pack("{ss ss ss}", LABEL_OWNER, controller->owner, LABEL_LEASE, controller->name, LABEL_ROLE, role);
    if (json_object_update_new(json_at(pod, "metadata.labels"), labels) < 0 ||
        json_object_set_new(json_at(pod, "metadata"), "name", json_string(name)) < 0)
        return fail_memory(error);
    bool may_exist;
    int status = submit(controller, pod, "--dry-run=none", &may_exist, error);
    if (may_exist)
        strings_add(&controller->created_pods, name);
    return status;
}

bool pods_remove(struct controller *controller)
{
    uint64_t until_ms = clock_now_ms() + REMOVAL_TIMEOUT_MS;
    uint64_t busy_until_ms = clock_now_ms() + BUSY_NODE_MS;
    cordon_error error;
    if (controller->waits_until_ms > until_ms)
        until_ms = controller->waits_until_ms;
    for (size_t i = 0; i < controller->created_pods.count; i++) {
        for (int pause_ms = 250;
             kubectl_delete_pod(&controller->cluster, controller->created_pods.items[i], &error) < 0;) {
            if (strstr(error.message, "(Forbidden)") || clock_now_ms() > until_ms)
                return false;
            /* A node that is merely busy is given some time, as long as the cluster answers. */
            AUTO_JSON json_t *pod = clock_now_ms() < busy_until_ms
                                        ? pod_status_fetch(&controller->cluster, controller->name, &error)
                                        : NULL;
            controller_set_lost(!pod);
            poll(NULL, 0, pause_ms);
            pause_ms = pause_ms < MAX_PAUSE_MS ? 2 * pause_ms : pause_ms;
        }
    }
    controller_set_lost(false);
    return true;
}
