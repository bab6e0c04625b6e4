/* Pods as the API server takes them. Each meets the restricted Pod Security standard. NULL is out of memory. */
#pragma once

#include "policy/cluster_config.h"
#include "providers/kubernetes/volume_mounts.h"

#define LABEL_MANAGER "app.kubernetes.io/managed-by"
#define LABEL_ROLE "cordon.role"
#define LABEL_SANDBOX "cordon.sandbox"
#define MANAGER "cordon"
#define ROLE_SANDBOX "sandbox"
#define ROLE_PEER "witness" /* a label's value, by which a cluster's own policies may select it */

struct pod_spec {
    const struct cluster_settings *settings; /* with the defaults filled in */
    const char *name;
    uid_t uid;
    gid_t gid;
    uint64_t lifetime_ms;
};

json_t *manifest_sandbox(const struct pod_spec *spec, const struct volume_mounts *view);
/* A pod that only listens, in the container CONTAINER_LOAD, for the check of a network policy. */
json_t *manifest_peer(const struct pod_spec *spec);

/* Refuses a pod to which admission has added a container or a volume, or in which it has changed a wall. */
int manifest_check_admitted(const json_t *sent, const json_t *admitted, cordon_error *error);
