/* The enforcement record of a result. It names a wall only if the guest found that in place. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* {status, detail} for each area. `timeout_ms` is the command's. */
json_t *enforcement_record(const struct keeper *keeper, uint64_t timeout_ms);
