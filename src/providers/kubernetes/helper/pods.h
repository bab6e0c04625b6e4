/* Making and removing a controller's pods. */
#pragma once

#include "providers/kubernetes/helper/controller.h"

/* Asks whether the cluster would admit it as it is, and makes nothing. */
int pods_dry_run(const struct controller *controller, const json_t *manifest, cordon_error *error);
/* Names and labels a copy of the manifest. */
int pods_create(struct controller *controller, const json_t *manifest, const char *name, const char *role,
                cordon_error *error);
/* Removes all that were made, and keeps trying while the cluster is out of reach. False if some are left. */
bool pods_remove(struct controller *controller);
