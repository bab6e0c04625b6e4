/* Stacks, for `stale` and `reap-stale`. */
#pragma once

#include "providers/inventory.h"

extern const struct inventory_source compose_inventory;
