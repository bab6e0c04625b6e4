/* What only a sandbox's keeper can add to its record, for `cordon inspect`. */
#pragma once

#include "sandbox/core/keeper_state.h"

void inspection_add(struct keeper *keeper, json_t *report);
