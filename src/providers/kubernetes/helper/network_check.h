/* A NetworkPolicy counts only once it has been seen to hold. Two peer pods, which the policy does not select, show that
 * pods can reach each other at all. If the subject then can neither reach one nor be reached by one, it is the policy
 * that stops it. No other address is ever tried. */
#pragma once

#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/network_gap.h"

/* Returns the enum network_gap that the namespace's policies alone show. With none, the check is worth running. */
int network_check_read_policies(const struct controller *controller, const json_t *manifest, cordon_error *error);
/* Creates the two peers from this manifest. */
bool network_check_prepare(struct controller *controller, const json_t *peer);
/* `subject` is a pod with a sandbox's labels, in which cordon-pod listens. */
enum network_gap network_check_run(struct controller *controller, const json_t *subject);
