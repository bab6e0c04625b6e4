#include "providers/kubernetes/helper/network_check.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/json_lookup.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/helper/pod_wait.h"
#include "providers/kubernetes/helper/pods.h"
#include "providers/kubernetes/manifest.h"
#include "providers/kubernetes/pod.h"

enum { PEER_COUNT = 2, NAME_BYTES = 64 };

/* Expressions are not weighed, so a doubt counts as a match. */
static bool may_select(const json_t *policy, const json_t *labels)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_at(policy, "spec.podSelector.matchLabels"), name, value)
        if (!json_equal(value, json_object_get(labels, name)) && !text_after(name, LABEL_OWNER) &&
            !text_after(name, LABEL_LEASE))
            return false;
    return true;
}

/* Policies add up, so one that allows anything undoes Cordon's. */
int network_check_read_policies(const struct controller *controller, const json_t *manifest, cordon_error *error)
{
    char path[160];
    text_print(path, sizeof(path), "/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies",
               controller->cluster.namespace);
    AUTO_JSON json_t *list = kubectl_json(&controller->cluster, ARGUMENTS("get", "--raw", path), NULL, error);
    AUTO_JSON json_t *labels = json_deep_copy(json_at(manifest, "metadata.labels"));
    if (!list && error->code != CORDON_ERROR_REFUSED) {
        error_prefix(error, "cannot reach the cluster of the context '%s'", controller->cluster.context);
        return -error->code;
    }
    if (json_object_set_new(labels, LABEL_ROLE, json_string(ROLE_SANDBOX)) < 0)
        return fail_memory(error);
    bool present = false;
    bool opened = false;
    for (size_t i = 0; i < json_array_size(json_at(list, "items")); i++) {
        const json_t *policy = json_array_get(json_at(list, "items"), i);
        bool allows =
            json_array_size(json_at(policy, "spec.egress")) || json_array_size(json_at(policy, "spec.ingress"));
        present |= text_equal(json_text_at(policy, "metadata.name"), NETWORK_POLICY_NAME);
        opened |= allows && may_select(policy, labels);
    }
    return !present ? NETWORK_GAP_NO_POLICY : opened ? NETWORK_GAP_OTHER_POLICY : NETWORK_GAP_NONE;
}

static const char *peer_name(const struct controller *controller, size_t number, char out[NAME_BYTES])
{
    text_print(out, NAME_BYTES, "%s-" ROLE_PEER "-%zu", controller->name, number);
    return out;
}

bool network_check_prepare(struct controller *controller, const json_t *peer)
{
    char name[NAME_BYTES];
    cordon_error error;
    for (size_t i = 0; i < PEER_COUNT; i++)
        if (pods_create(controller, peer, peer_name(controller, i, name), ROLE_PEER, &error) < 0)
            return false;
    return true;
}

/* Whether an attempt to connect gave that very answer, at each of the other pod's addresses. */
static bool connects_as_expected(const struct controller *controller, const json_t *from, const json_t *to,
                                 const char *expected)
{
    const json_t *addresses = json_at(to, "status.podIPs");
    const char *name = json_text_at(from, "metadata.name");
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        AUTO(buffer_free) struct buffer output = { 0 };
        const char *address = json_member_text(json_array_get(addresses, i), "ip");
        if (!name || !address ||
            kubectl_run(
                &controller->cluster,
                ARGUMENTS("exec", name, "--container", CONTAINER_LOAD, "--", POD_PROGRAM, POD_COMMAND_CONNECT, address),
                NULL, &output, NULL) < 0 ||
            !output.size || !text_after(output.data, expected))
            return false;
    }
    return json_array_size(addresses) > 0;
}

static enum network_gap try_connections(struct controller *controller, const json_t *subject)
{
    char name[NAME_BYTES];
    cordon_error error;
    AUTO_JSON json_t *listener =
        pod_wait_until_running(controller, peer_name(controller, 0, name), CONTAINER_LOAD, &error);
    AUTO_JSON json_t *caller =
        listener ? pod_wait_until_running(controller, peer_name(controller, 1, name), CONTAINER_LOAD, &error) : NULL;
    if (!caller || !connects_as_expected(controller, caller, listener, CONNECT_CHECK_REACHED))
        return NETWORK_GAP_UNTESTED;
    if (!connects_as_expected(controller, subject, listener, CONNECT_CHECK_BLOCKED) ||
        !connects_as_expected(controller, caller, subject, CONNECT_CHECK_BLOCKED))
        return NETWORK_GAP_IGNORED;
    return connects_as_expected(controller, caller, listener, CONNECT_CHECK_REACHED) ? NETWORK_GAP_NONE
                                                                                     : NETWORK_GAP_UNTESTED;
}

enum network_gap network_check_run(struct controller *controller, const json_t *subject)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    char names[PEER_COUNT][NAME_BYTES];
    enum network_gap gap = try_connections(controller, subject);
    /* Whether they have gone is checked at the end, with the rest. */
    kubectl_run(&controller->cluster,
                ARGUMENTS("delete", "pod", "--wait=false", peer_name(controller, 0, names[0]),
                          peer_name(controller, 1, names[1])),
                NULL, &output, NULL);
    return gap;
}
