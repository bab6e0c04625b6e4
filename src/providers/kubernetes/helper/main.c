/* cordon-kube: serves one request for a pod. See providers/kubernetes/controller_link.h. */
#include "base/scope.h"
#include "os/clock.h"
#include "os/helper.h"
#include "providers/common/json_lookup.h"
#include "providers/kubernetes/helper/attach.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/helper/network_check.h"
#include "providers/kubernetes/helper/pod_wait.h"
#include "providers/kubernetes/helper/pods.h"
#include "providers/kubernetes/manifest.h"
#include "providers/kubernetes/network_gap.h"
#include "providers/kubernetes/pod.h"

#include <string.h>

static int answer(enum network_gap gap, cordon_error *error)
{
    return helper_link_answer(json_pack("{si}", "network_gap", gap), NULL) ? 0 : helper_link_fail_closed(error);
}

/* Returns the enum network_gap. */
static int start_pod(struct controller *controller, const json_t *request, const json_t *manifest, int gap,
                     cordon_error *error)
{
    int status = pods_create(controller, manifest, controller->name, ROLE_SANDBOX, error);
    if (status < 0)
        return status;
    if (gap == NETWORK_GAP_NONE && !network_check_prepare(controller, json_object_get(request, "peer")))
        gap = NETWORK_GAP_UNTESTED;
    AUTO_JSON json_t *pod = pod_wait_until_running(controller, controller->name, CONTAINER_LOAD, error);
    if (!pod)
        return -error->code;
    return gap == NETWORK_GAP_NONE ? (int)network_check_run(controller, pod) : gap;
}

/* Makes pods only where there is a policy to try. */
static int examine(struct controller *controller, const json_t *request, cordon_error *error)
{
    const json_t *peer = json_object_get(request, "peer");
    int gap = network_check_read_policies(controller, peer, error);
    int status = gap < 0 ? gap : pods_dry_run(controller, json_object_get(request, "pod"), error);
    if (status < 0)
        return status;
    if (gap == NETWORK_GAP_NONE)
        gap = start_pod(controller, request, peer, gap, error);
    return gap < 0 ? gap : answer((enum network_gap)gap, error);
}

static int run(struct controller *controller, const json_t *request, cordon_error *error)
{
    const json_t *manifest = json_object_get(request, "pod");
    int gap = network_check_read_policies(controller, manifest, error);
    if (gap > NETWORK_GAP_NONE && json_is_true(json_object_get(request, "needs_isolation")))
        return answer((enum network_gap)gap, error); /* which the keeper will refuse */
    if (gap < 0 || (gap = start_pod(controller, request, manifest, gap, error)) < 0)
        return gap;
    if (answer((enum network_gap)gap, error) < 0)
        return -error->code;
    uint64_t transfer_started_ms = clock_now_ms();
    attach_run(controller, CONTAINER_LOAD, (const int[]){ CONTROLLER_TRANSFER_FD }, 1);
    controller->started_ms += clock_now_ms() - transfer_started_ms;
    /* A loader that has ended may well have done its work. */
    if (controller->failure.code && controller->failure.code != CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s", controller->failure.message);
    controller->failure.code = 0;
    AUTO_JSON json_t *pod =
        controller->keeper_gone ? NULL : pod_wait_until_running(controller, controller->name, CONTAINER_RELAY, error);
    if (!pod || answer((enum network_gap)gap, error) < 0)
        return controller->keeper_gone ? 0 : -error->code;
    if (!json_is_true(json_object_get(request, "one_shot")))
        controller->waits_until_ms = clock_now_ms() + (uint64_t)json_number_at(request, "lifetime_ms");
    attach_run(
        controller, CONTAINER_RELAY,
        (const int[]){ [SUBSTREAM_SERVICE] = CONTROLLER_SERVICE_FD, [SUBSTREAM_CHANNEL] = CONTROLLER_CHANNEL_FD }, 2);
    return 0;
}

/* It may be on a disk that is to be unmounted while the sandbox lives. */
static void leave_working_directory(void)
{
    for (const char *at = getenv("KUBECONFIG"); at && *(at += strspn(at, ":")); at += strcspn(at, ":"))
        if (*at != '/')
            return;
    if (chdir("/") < 0)
        return;
}

static int serve(struct controller *controller, uint16_t type, const json_t *request, cordon_error *error)
{
    *controller =
        (struct controller){ .name = json_member_text(request, "name"),
                             .schedule_timeout_ms = (uint64_t)json_number_at(request, "schedule_timeout_ms"),
                             .start_timeout_ms = (uint64_t)json_number_at(request, "start_timeout_ms"),
                             .reconnect_timeout_ms = (uint64_t)json_number_at(request, "reconnect_timeout_ms"),
                             .started_ms = clock_now_ms() };
    if (!controller->name || !cluster_from_json(&controller->cluster, json_object_get(request, "cluster")))
        return fail(error, CORDON_ERROR_PROTOCOL, "cordon-kube is of another version: install Cordon again");
    if (lease_take(controller->name, controller->owner, error) < 0) /* held until this process ends */
        return -error->code;
    leave_working_directory();
    return type == CONTROLLER_EXAMINE ? examine(controller, request, error) : run(controller, request, error);
}

int kube_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    static struct controller controller;
    cordon_error error;
    uint16_t type;
    AUTO_JSON json_t *request = helper_link_accept(&type);
    if (request && serve(&controller, type, request, &error) < 0) {
        controller.failure = error;
        helper_link_answer(NULL, &error);
    }
    while (!controller.keeper_gone)
        controller_serve_keeper(&controller);
    if (pods_remove(&controller))
        helper_link_tell(CONTROLLER_REMOVED, json_object());
    return 0;
}
