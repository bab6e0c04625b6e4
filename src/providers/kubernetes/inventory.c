#include "providers/kubernetes/inventory.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "policy/config.h"
#include "providers/common/json_lookup.h"
#include "providers/inventory.h"
#include "providers/kubernetes/kubectl.h"
#include "providers/kubernetes/manifest.h"

/* 0 where no cluster is set up. */
static int find_cluster(struct cluster *cluster, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    int status = config_load(&config, error);
    if (status < 0 || !config.kubernetes.guest_image)
        return status;
    status = cluster_find(cluster, &config.kubernetes, NULL, error);
    return status < 0 ? status : 1;
}

/* 0 if it is none. */
static int64_t parse_time_ms(const char *text)
{
    int64_t time_ms = timestamp_parse(text);
    return time_ms < 0 ? 0 : time_ms;
}

static int list(struct inventory *inventory, cordon_error *error)
{
    static const char selector[] = "--selector=" LABEL_MANAGER "=" MANAGER;
    struct cluster cluster;
    int status = find_cluster(&cluster, error);
    if (status <= 0)
        return status;
    AUTO_JSON json_t *pods = kubectl_json(&cluster, ARGUMENTS("get", "pods", selector, "--output=json"), NULL, error);
    if (!pods) {
        error_prefix(error, "cannot list the pods of the context '%s'", cluster.context);
        return -error->code;
    }
    for (size_t i = 0; i < json_array_size(json_at(pods, "items")); i++) {
        const json_t *metadata = json_at(json_array_get(json_at(pods, "items"), i), "metadata");
        const json_t *labels = json_at(metadata, "labels");
        const struct resource pod = { .name = json_member_text(metadata, "name"),
                                      .place = cluster.namespace,
                                      .sandbox = json_member_text(labels, LABEL_SANDBOX),
                                      .created_at_ms = parse_time_ms(json_member_text(metadata, "creationTimestamp")),
                                      .owner = json_member_text(labels, LABEL_OWNER),
                                      .lease = json_member_text(labels, LABEL_LEASE) };
        if (pod.name)
            inventory_add(inventory, &pod);
    }
    return 0;
}

static int remove_pod(struct inventory *inventory, const struct resource *resource, cordon_error *error)
{
    struct cluster cluster;
    int status = find_cluster(&cluster, error);
    (void)inventory;
    if (status < 0)
        return status;
    if (status == 0 || !text_equal(cluster.namespace, resource->place))
        return fail(error, CORDON_ERROR_CONFLICT, "the config has changed since the pod was listed");
    return kubectl_delete_pod(&cluster, resource->name, error);
}

const struct inventory_source kubernetes_inventory = { .kind = "pod", .list = list, .remove = remove_pod };
