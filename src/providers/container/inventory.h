/* Containers, for `stale` and `reap-stale`, in whichever of Docker and Podman is found. */
#pragma once

#include "providers/inventory.h"

extern const struct inventory_source container_inventory;
