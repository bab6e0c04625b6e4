/* What the cluster says of a pod. JSON's null stands for one that has been deleted. */
#pragma once

#include "providers/kubernetes/kubectl.h"

/* NULL if the cluster does not answer. */
json_t *pod_status_fetch(const struct cluster *cluster, const char *name, cordon_error *error);

/* These two return NULL for what the pod lacks. */
const json_t *pod_status_of_container(const json_t *pod, const char *container);
const json_t *pod_status_condition(const json_t *pod, const char *type);

/* Whether the container will not run again, with the reason. */
bool pod_status_has_ended(const json_t *pod, const char *container, cordon_error *reason);
/* The same of a pod that is fetched first. Negative if the cluster does not answer. */
int pod_status_ask_if_ended(const struct cluster *cluster, const char *name, const char *container,
                            cordon_error *reason);
/* Whether the container's image cannot be pulled or started, or it has failed, with the reason. */
bool pod_status_cannot_start(const json_t *pod, const char *container, cordon_error *error);

/* Sets `error` to `what` and the "reason" and "message" of `state`. Returns true. */
bool pod_status_quote(cordon_error *error, enum cordon_code code, const char *what, const json_t *state);
