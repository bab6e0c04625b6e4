#include "providers/kubernetes/helper/pod_wait.h"

#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "providers/common/json_lookup.h"
#include "providers/kubernetes/helper/pod_status.h"
#include "providers/kubernetes/pod.h"

#include <poll.h>
#include <string.h>

enum {
    WATCH_MS = 15 * 1000, /* after which it is begun again, since a cut network looks like a quiet pod */
    EVENT_MAX_BYTES = 8 << 20,
    READ_STEP_BYTES = 64 << 10,
};

struct wait {
    struct controller *controller;
    const char *name, *container;
    json_t *pod; /* as last seen */
    bool told;
};

static int check_timeouts(struct wait *wait, cordon_error *error)
{
    char limit[QUANTITY_TEXT_SIZE];
    char what[120];
    const struct controller *controller = wait->controller;
    const json_t *scheduled = pod_status_condition(wait->pod, "PodScheduled");
    bool placed = json_text_at(wait->pod, "spec.nodeName") || !wait->pod;
    uint64_t waited_ms = clock_now_ms() - controller->started_ms;
    if (!placed && scheduled && !wait->told) {
        pod_status_quote(error, CORDON_ERROR_UNAVAILABLE, "waiting for a node", scheduled);
        progress_tell(error->message);
        wait->told = true;
    }
    if (!placed && waited_ms >= controller->schedule_timeout_ms) {
        text_print(what, sizeof(what), "the pod cannot be scheduled within schedule_timeout, %s",
                   format_duration(controller->schedule_timeout_ms, limit));
        pod_status_quote(error, CORDON_ERROR_UNAVAILABLE, what, scheduled);
        return -CORDON_ERROR_UNAVAILABLE;
    }
    if (waited_ms >= controller->start_timeout_ms)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the pod did not start within start_timeout, %s: `kubectl events --for pod/%s` may say why",
                    format_duration(controller->start_timeout_ms, limit), wait->name);
    return controller->keeper_gone ? helper_link_fail_closed(error) : 0;
}

/* 1 once it runs. */
static int check_pod(struct wait *wait, cordon_error *error)
{
    static const char *const containers[] = { CONTAINER_LOAD, CONTAINER_SANDBOX, CONTAINER_RELAY };
    bool failed = wait->pod && pod_status_has_ended(wait->pod, wait->container, error);
    for (size_t i = 0; !failed && i < COUNT_OF(containers); i++)
        failed = pod_status_cannot_start(wait->pod, containers[i], error);
    if (failed)
        return -(error->code = CORDON_ERROR_UNAVAILABLE);
    /* The relay is of no use before the guest has come to it. */
    bool runs = json_at(pod_status_of_container(wait->pod, wait->container), "state.running") &&
                (!text_equal(wait->container, CONTAINER_RELAY) ||
                 json_at(pod_status_of_container(wait->pod, CONTAINER_SANDBOX), "state.running"));
    return runs ? 1 : check_timeouts(wait, error);
}

static void take_events(struct wait *wait, struct buffer *lines)
{
    for (const char *end; lines->size && (end = memchr(lines->data, '\n', lines->size));) {
        AUTO_JSON json_t *event = json_loadb(lines->data, (size_t)(end - lines->data), 0, NULL);
        buffer_drop_front(lines, (size_t)(end - lines->data) + 1);
        if (!json_at(event, "object.spec"))
            continue;
        json_decref(wait->pod);
        wait->pod = text_equal(json_member_text(event, "type"), "DELETED") ? json_null()
                                                                           : json_incref(json_at(event, "object"));
    }
}

/* 0 if the watch has ended with nothing decided. */
static int watch(struct wait *wait, cordon_error *error)
{
    char path[256];
    struct kubectl kubectl;
    AUTO(buffer_free) struct buffer lines = { 0 };
    text_print(path, sizeof(path), "/api/v1/namespaces/%s/pods?watch=true&fieldSelector=metadata.name%%3D%s",
               wait->controller->cluster.namespace, wait->name);
    int status = kubectl_start(&kubectl, &wait->controller->cluster, ARGUMENTS("get", "--raw", path), error);
    if (status < 0)
        return status;
    for (uint64_t end_ms = clock_now_ms() + WATCH_MS; status == 0 && clock_now_ms() < end_ms;) {
        struct pollfd waits[] = { { kubectl.out, POLLIN, 0 }, { HELPER_SOCKET_FD, POLLIN, 0 } };
        poll(waits, COUNT_OF(waits), 250);
        if (waits[1].revents)
            controller_serve_keeper(wait->controller);
        char *room = waits[0].revents && lines.size < EVENT_MAX_BYTES ? buffer_reserve(&lines, READ_STEP_BYTES) : NULL;
        ssize_t got = room ? read(kubectl.out, room, READ_STEP_BYTES) : 0;
        if (waits[0].revents && got <= 0)
            break;
        if (room)
            buffer_commit(&lines, (size_t)got);
        take_events(wait, &lines);
        status = check_pod(wait, error);
    }
    kubectl_stop(&kubectl, NULL);
    return status;
}

json_t *pod_wait_until_running(struct controller *controller, const char *name, const char *container,
                               cordon_error *error)
{
    struct wait wait = { controller, name, container, NULL, false };
    int status = 0;
    for (uint64_t heard_ms = clock_now_ms(); status == 0 && (status = watch(&wait, error)) == 0;) {
        json_t *pod = pod_status_fetch(&controller->cluster, name, error);
        controller_set_lost(!pod);
        if (pod) {
            json_decref(wait.pod);
            wait.pod = pod;
            heard_ms = clock_now_ms();
        } else if (error->code == CORDON_ERROR_REFUSED ||
                   clock_now_ms() - heard_ms > controller->reconnect_timeout_ms) {
            error_prefix(error, "cannot follow the pod's start");
            status = -error->code;
        }
        if (status == 0 && (status = check_pod(&wait, error)) == 0)
            controller_pause(controller, 500);
    }
    if (status < 0)
        json_decref(wait.pod);
    return status < 0 ? NULL : wait.pod;
}
