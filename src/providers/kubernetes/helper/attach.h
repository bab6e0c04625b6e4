/* Keeps a resumable stream connected to a container, by one `kubectl exec` after another. */
#pragma once

#include "providers/kubernetes/helper/controller.h"

/* Carries the substreams, which it takes, until they end or the pod is given up. */
void attach_run(struct controller *controller, const char *container, const int *substreams, size_t count);
