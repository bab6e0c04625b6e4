/* Two witnesses, which the policy does not select, show that pods can reach each other at all. If the subject then can
 * neither reach one nor be reached by one, it is the policy that stops it. No other address is ever tried. */
#include "base/scope.h"
#include "base/text.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/manifest.h"
#include "providers/kubernetes/pod.h"

enum { WITNESS_COUNT = 2, NAME_BYTES = 64 };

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
int trial_read_policies(const struct tender *tender, const json_t *manifest, cordon_error *error)
{
    char path[160];
    text_print(path, sizeof(path), "/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies",
               tender->cluster.namespace);
    AUTO_JSON json_t *list = kubectl_json(&tender->cluster, ARGUMENTS("get", "--raw", path), NULL, error);
    AUTO_JSON json_t *labels = json_deep_copy(json_at(manifest, "metadata.labels"));
    if (!list && error->code != CORDON_ERROR_REFUSED) {
        error_prefix(error, "cannot reach the cluster of the context '%s'", tender->cluster.context);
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
    return !present ? EXPOSURE_NO_POLICY : opened ? EXPOSURE_OTHER_POLICY : EXPOSURE_NONE;
}

static const char *witness_name(const struct tender *tender, size_t number, char out[NAME_BYTES])
{
    text_print(out, NAME_BYTES, "%s-witness-%zu", tender->name, number);
    return out;
}

bool trial_prepare(struct tender *tender, const json_t *witness)
{
    char name[NAME_BYTES];
    cordon_error error;
    for (size_t i = 0; i < WITNESS_COUNT; i++)
        if (pod_create(tender, witness, witness_name(tender, i, name), ROLE_WITNESS, &error) < 0)
            return false;
    return true;
}

/* Whether the knock gave that very answer, at each of the other pod's addresses. */
static bool knocks(const struct tender *tender, const json_t *from, const json_t *to, const char *expected)
{
    const json_t *addresses = json_at(to, "status.podIPs");
    const char *name = json_text_at(from, "metadata.name");
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        AUTO(buffer_free) struct buffer output = { 0 };
        const char *address = json_member_text(json_array_get(addresses, i), "ip");
        if (!name || !address ||
            kubectl_run(&tender->cluster,
                        ARGUMENTS("exec", name, "--container", CONTAINER_LOAD, "--", POD_PROGRAM, "knock", address),
                        NULL, &output, NULL) < 0 ||
            !output.size || !text_after(output.data, expected))
            return false;
    }
    return json_array_size(addresses) > 0;
}

static enum exposure judge(struct tender *tender, const json_t *subject)
{
    char name[NAME_BYTES];
    cordon_error error;
    AUTO_JSON json_t *listener = pod_await(tender, witness_name(tender, 0, name), CONTAINER_LOAD, &error);
    AUTO_JSON json_t *caller =
        listener ? pod_await(tender, witness_name(tender, 1, name), CONTAINER_LOAD, &error) : NULL;
    if (!caller || !knocks(tender, caller, listener, KNOCK_REACHED))
        return EXPOSURE_UNTESTED;
    if (!knocks(tender, subject, listener, KNOCK_BLOCKED) || !knocks(tender, caller, subject, KNOCK_BLOCKED))
        return EXPOSURE_IGNORED;
    return knocks(tender, caller, listener, KNOCK_REACHED) ? EXPOSURE_NONE : EXPOSURE_UNTESTED;
}

enum exposure trial_judge(struct tender *tender, const json_t *subject)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    char names[WITNESS_COUNT][NAME_BYTES];
    enum exposure exposure = judge(tender, subject);
    /* Whether they have gone is checked at the end, with the rest. */
    kubectl_run(&tender->cluster,
                ARGUMENTS("delete", "pod", "--wait=false", witness_name(tender, 0, names[0]),
                          witness_name(tender, 1, names[1])),
                NULL, &output, NULL);
    return exposure;
}
