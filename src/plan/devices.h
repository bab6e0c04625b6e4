/* Checks the devices that a policy names against the deployment config and the energy limit, and reports them. */
#pragma once

#include "base/json.h"
#include "os/device_discovery.h"

/* Refuses what no meter exists for. Whether the meter works is only known once it is opened. */
int devices_check_meterable(const struct devices *devices, cordon_error *error);

/* [{class, nodes}]: the CPU, then each class with a node for which `chosen` is true, or with any if it is NULL. */
json_t *devices_json(const struct devices *devices, const bool *chosen);

struct config;
/* Refuses a node that is asked for by name and lies outside the config's mount_roots. */
int devices_check_config(const struct strings *asked, const struct config *config, cordon_error *error);
