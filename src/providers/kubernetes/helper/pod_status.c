#include "providers/kubernetes/helper/pod_status.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/json_lookup.h"

#include <string.h>

static const json_t *find_item(const json_t *list, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_member_text(json_array_get(list, i), key), value))
            return json_array_get(list, i);
    return NULL;
}

const json_t *pod_status_condition(const json_t *pod, const char *type)
{
    return find_item(json_at(pod, "status.conditions"), "type", type);
}

const json_t *pod_status_of_container(const json_t *pod, const char *container)
{
    const json_t *found = find_item(json_at(pod, "status.containerStatuses"), "name", container);
    return found ? found : find_item(json_at(pod, "status.initContainerStatuses"), "name", container);
}

/* The cluster's text, and a container's own, are untrusted. */
bool pod_status_quote(cordon_error *error, enum cordon_code code, const char *what, const json_t *state)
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

bool pod_status_has_ended(const json_t *pod, const char *container, cordon_error *reason)
{
    char what[80];
    const json_t *end = json_at(pod_status_of_container(pod, container), "state.terminated");
    if (!json_is_object(pod)) {
        error_set(reason, CORDON_ERROR_GONE, "its pod has been deleted");
        return true;
    }
    if (json_text_at(pod, "status.reason") && text_equal(json_text_at(pod, "status.phase"), "Failed"))
        return pod_status_quote(reason, CORDON_ERROR_GONE, "the cluster has ended its pod", json_at(pod, "status"));
    if (end && json_at(pod, "metadata.deletionTimestamp"))
        return pod_status_has_ended(NULL, container, reason);
    text_print(what, sizeof(what), "the pod's container '%s' has ended", container);
    bool out_of_memory = text_equal(json_member_text(end, "reason"), "OOMKilled");
    return end && pod_status_quote(reason, out_of_memory ? CORDON_ERROR_LIMIT : CORDON_ERROR_GONE, what, end);
}

json_t *pod_status_fetch(const struct cluster *cluster, const char *name, cordon_error *error)
{
    return kubectl_json(cluster, ARGUMENTS("get", "pod", name, "--ignore-not-found", "--output=json"), NULL, error);
}

int pod_status_ask_if_ended(const struct cluster *cluster, const char *name, const char *container,
                            cordon_error *reason)
{
    AUTO_JSON json_t *pod = pod_status_fetch(cluster, name, reason);
    return pod ? pod_status_has_ended(pod, container, reason) : -1;
}

bool pod_status_cannot_start(const json_t *pod, const char *container, cordon_error *error)
{
    char what[400];
    const json_t *status = pod_status_of_container(pod, container);
    const json_t *waiting = json_at(status, "state.waiting");
    const char *reason = json_member_text(waiting, "reason");
    if (!reason || text_equal(reason, "ContainerCreating") || text_equal(reason, "PodInitializing"))
        return json_integer_value(json_at(status, "state.terminated.exitCode")) &&
               pod_status_has_ended(pod, container, error);
    const char *image = json_member_text(status, "image");
    AUTO_FREE char *printable = text_printable(image ? image : "");
    text_print(what, sizeof(what),
               strstr(reason, "Image") ? "cannot pull the image '%s'" : "cannot start the image '%s'",
               printable ? printable : "");
    return pod_status_quote(error, CORDON_ERROR_UNAVAILABLE, what, waiting);
}
