/* Pods, for `stale` and `reap-stale`. Only the namespace that the config leads to is looked at. */
#pragma once

#include "providers/inventory.h"

extern const struct inventory_source kubernetes_inventory;
