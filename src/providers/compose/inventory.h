#pragma once

#include "providers/inventory.h"

extern const struct inventory_source source_stacks;
