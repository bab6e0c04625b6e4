/* Following a pod's start, within the timeouts of the deployment config. */
#pragma once

#include "providers/kubernetes/helper/controller.h"

/* Returns the pod once that container runs. */
json_t *pod_wait_until_running(struct controller *controller, const char *name, const char *container,
                               cordon_error *error);
