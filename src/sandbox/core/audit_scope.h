/* What a sandbox's audit is to look at: the plan's protected and denied paths, and the folders that commands write. */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "workspace/audit/state.h"

/* Fills a zeroed audit. False when out of memory. */
bool audit_scope_fill(const struct keeper *keeper, struct audit *audit);
