#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/manifest.h"
#include "providers/kubernetes/pod.h"

#include <poll.h>
#include <string.h>

enum {
    WATCH_MS = 15 * 1000, /* after which it is begun again, since a cut network looks like a quiet pod */
    EVENT_MAX_BYTES = 8 << 20,
    READ_STEP_BYTES = 64 << 10,
    REMOVAL_PATIENCE_MS = 15 * 60 * 1000,
    BUSY_NODE_MS = 120 * 1000,
    MAX_PAUSE_MS = 8000,
};

static int submit(const struct tender *tender, const json_t *pod, const char *dry_run, bool *may_exist,
                  cordon_error *error)
{
    AUTO_JSON json_t *admitted =
        kubectl_json(&tender->cluster,
                     ARGUMENTS("create", dry_run, "--validate=false", "--output=json", "--filename=-"), pod, error);
    *may_exist = admitted || error->code != CORDON_ERROR_REFUSED;
    if (admitted)
        return manifest_check_admitted(pod, admitted, error);
    error_prefix(error, "cannot create a pod in the namespace '%s'", tender->cluster.namespace);
    return -error->code;
}

int pod_rehearse(const struct tender *tender, const json_t *manifest, cordon_error *error)
{
    return submit(tender, manifest, "--dry-run=server", &(bool){ false }, error);
}

int pod_create(struct tender *tender, const json_t *manifest, const char *name, const char *role, cordon_error *error)
{
    AUTO_JSON json_t *pod = json_deep_copy(manifest);
    json_t *labels = json_pack("{ss ss ss}", LABEL_OWNER, tender->owner, LABEL_LEASE, tender->name, LABEL_ROLE, role);
    if (json_object_update_new(json_at(pod, "metadata.labels"), labels) < 0 ||
        json_object_set_new(json_at(pod, "metadata"), "name", json_string(name)) < 0)
        return fail_memory(error);
    bool may_exist;
    int status = submit(tender, pod, "--dry-run=none", &may_exist, error);
    if (may_exist)
        strings_add(&tender->made, name);
    return status;
}

static const json_t *item_with(const json_t *list, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_member_text(json_array_get(list, i), key), value))
            return json_array_get(list, i);
    return NULL;
}

static const json_t *status_of(const json_t *pod, const char *container)
{
    const json_t *found = item_with(json_at(pod, "status.containerStatuses"), "name", container);
    return found ? found : item_with(json_at(pod, "status.initContainerStatuses"), "name", container);
}

/* The cluster's words, and a container's own, are untrusted. */
static bool quote(cordon_error *error, enum cordon_code code, const char *what, const json_t *state)
{
    const char *reason = json_member_text(state, "reason");
    const char *message = json_member_text(state, "message");
    size_t length = message ? strlen(message) : 0;
    AUTO_FREE char *whole = text_format("%s%s%.*s", reason ? reason : "", reason && length ? ": " : "",
                                        (int)(length - (length && message[length - 1] == '\n')), length ? message : "");
    AUTO_FREE char *printable = whole ? text_printable(whole) : NULL;
    error_set(error, code, "%s (%s)", what, printable ? printable : "");
    return true;
}

static bool has_ended(const json_t *pod, const char *container, cordon_error *reason)
{
    char what[80];
    const json_t *end = json_at(status_of(pod, container), "state.terminated");
    if (!json_is_object(pod)) {
        error_set(reason, CORDON_ERROR_GONE, "its pod has been deleted");
        return true;
    }
    if (json_text_at(pod, "status.reason") && text_equal(json_text_at(pod, "status.phase"), "Failed"))
        return quote(reason, CORDON_ERROR_GONE, "the cluster has ended its pod", json_at(pod, "status"));
    if (end && json_at(pod, "metadata.deletionTimestamp"))
        return has_ended(NULL, container, reason);
    text_print(what, sizeof(what), "the pod's container '%s' has ended", container);
    bool starved = text_equal(json_member_text(end, "reason"), "OOMKilled");
    return end && quote(reason, starved ? CORDON_ERROR_LIMIT : CORDON_ERROR_GONE, what, end);
}

static json_t *get_pod(const struct tender *tender, const char *name, cordon_error *error)
{
    return kubectl_json(&tender->cluster, ARGUMENTS("get", "pod", name, "--ignore-not-found", "--output=json"), NULL,
                        error);
}

int pod_has_ended(const struct tender *tender, const char *container, cordon_error *reason)
{
    AUTO_JSON json_t *pod = get_pod(tender, tender->name, reason);
    return pod ? has_ended(pod, container, reason) : -1;
}

struct wait {
    struct tender *tender;
    const char *name, *container;
    json_t *pod; /* as last seen */
    bool told;
};

static bool cannot_start(const json_t *pod, const char *container, cordon_error *error)
{
    char what[400];
    const json_t *status = status_of(pod, container);
    const json_t *waiting = json_at(status, "state.waiting");
    const char *reason = json_member_text(waiting, "reason");
    if (!reason || text_equal(reason, "ContainerCreating") || text_equal(reason, "PodInitializing"))
        return json_integer_value(json_at(status, "state.terminated.exitCode")) && has_ended(pod, container, error);
    const char *image = json_member_text(status, "image");
    AUTO_FREE char *printable = text_printable(image ? image : "");
    text_print(what, sizeof(what),
               strstr(reason, "Image") ? "cannot pull the image '%s'" : "cannot start the image '%s'",
               printable ? printable : "");
    return quote(error, CORDON_ERROR_UNAVAILABLE, what, waiting);
}

static int judge_time(struct wait *wait, cordon_error *error)
{
    char limit[QUANTITY_TEXT_SIZE];
    char what[120];
    const struct tender *tender = wait->tender;
    const json_t *scheduled = item_with(json_at(wait->pod, "status.conditions"), "type", "PodScheduled");
    bool placed = json_text_at(wait->pod, "spec.nodeName") || !wait->pod;
    uint64_t waited_ms = clock_now_ms() - tender->began_ms;
    if (!placed && scheduled && !wait->told) {
        quote(error, CORDON_ERROR_UNAVAILABLE, "waiting for a node", scheduled);
        progress_tell(error->message);
        wait->told = true;
    }
    if (!placed && waited_ms >= tender->schedule_timeout_ms) {
        text_print(what, sizeof(what), "the pod cannot be scheduled within schedule_timeout, %s",
                   format_duration(tender->schedule_timeout_ms, limit));
        quote(error, CORDON_ERROR_UNAVAILABLE, what, scheduled);
        return -CORDON_ERROR_UNAVAILABLE;
    }
    if (waited_ms >= tender->start_timeout_ms)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the pod did not start within start_timeout, %s: `kubectl events --for pod/%s` may say why",
                    format_duration(tender->start_timeout_ms, limit), wait->name);
    return tender->dismissed ? fail(error, CORDON_ERROR_GONE, "the keeper has gone") : 0;
}

/* 1 once it runs. */
static int judge(struct wait *wait, cordon_error *error)
{
    static const char *const containers[] = { CONTAINER_LOAD, CONTAINER_SANDBOX, CONTAINER_RELAY };
    bool failed = wait->pod && has_ended(wait->pod, wait->container, error);
    for (size_t i = 0; !failed && i < COUNT_OF(containers); i++)
        failed = cannot_start(wait->pod, containers[i], error);
    if (failed)
        return -(error->code = CORDON_ERROR_UNAVAILABLE);
    /* The relay is of no use before the guest has come to it. */
    bool runs = json_at(status_of(wait->pod, wait->container), "state.running") &&
                (!text_equal(wait->container, CONTAINER_RELAY) ||
                 json_at(status_of(wait->pod, CONTAINER_SANDBOX), "state.running"));
    return runs ? 1 : judge_time(wait, error);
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
               wait->tender->cluster.namespace, wait->name);
    int status = kubectl_start(&kubectl, &wait->tender->cluster, ARGUMENTS("get", "--raw", path), error);
    if (status < 0)
        return status;
    for (uint64_t end_ms = clock_now_ms() + WATCH_MS; status == 0 && clock_now_ms() < end_ms;) {
        struct pollfd waits[] = { { kubectl.out, POLLIN, 0 }, { KUBE_CONTROL_FD, POLLIN, 0 } };
        poll(waits, COUNT_OF(waits), 250);
        if (waits[1].revents)
            tender_hear_keeper(wait->tender);
        char *room = waits[0].revents && lines.size < EVENT_MAX_BYTES ? buffer_reserve(&lines, READ_STEP_BYTES) : NULL;
        ssize_t got = room ? read(kubectl.out, room, READ_STEP_BYTES) : 0;
        if (waits[0].revents && got <= 0)
            break;
        if (room)
            buffer_commit(&lines, (size_t)got);
        take_events(wait, &lines);
        status = judge(wait, error);
    }
    kubectl_stop(&kubectl, NULL);
    return status;
}

json_t *pod_await(struct tender *tender, const char *name, const char *container, cordon_error *error)
{
    struct wait wait = { tender, name, container, NULL, false };
    int status = 0;
    for (uint64_t heard_ms = clock_now_ms(); status == 0 && (status = watch(&wait, error)) == 0;) {
        json_t *pod = get_pod(tender, name, error);
        tender_set_lost(!pod);
        if (pod) {
            json_decref(wait.pod);
            wait.pod = pod;
            heard_ms = clock_now_ms();
        } else if (error->code == CORDON_ERROR_REFUSED || clock_now_ms() - heard_ms > tender->reconnect_timeout_ms) {
            error_prefix(error, "cannot follow the pod's start");
            status = -error->code;
        }
        if (status == 0 && (status = judge(&wait, error)) == 0)
            tender_pause(tender, 500);
    }
    if (status < 0)
        json_decref(wait.pod);
    return status < 0 ? NULL : wait.pod;
}

bool pods_remove(struct tender *tender)
{
    uint64_t until_ms = clock_now_ms() + REMOVAL_PATIENCE_MS;
    uint64_t busy_until_ms = clock_now_ms() + BUSY_NODE_MS;
    cordon_error error;
    if (tender->waits_until_ms > until_ms)
        until_ms = tender->waits_until_ms;
    for (size_t i = 0; i < tender->made.count; i++) {
        for (int pause_ms = 250; kubectl_delete_pod(&tender->cluster, tender->made.items[i], &error) < 0;) {
            if (strstr(error.message, "(Forbidden)") || clock_now_ms() > until_ms)
                return false;
            /* A node that is merely busy is given some time, as long as the cluster answers. */
            AUTO_JSON json_t *pod = clock_now_ms() < busy_until_ms ? get_pod(tender, tender->name, &error) : NULL;
            tender_set_lost(!pod);
            poll(NULL, 0, pause_ms);
            pause_ms = pause_ms < MAX_PAUSE_MS ? 2 * pause_ms : pause_ms;
        }
    }
    tender_set_lost(false);
    return true;
}
