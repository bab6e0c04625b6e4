/* A --write of a folder that does not exist yet. The keeper makes it: see sandbox/core/new_folders.h. */
#pragma once

#include "plan/planner.h"

/* `found` is `path`, and missing. Notes it in the plan and makes it read as a folder, unless it is not to be made. */
int new_grant_plan(struct planner *planner, const char *path, struct resolution *found, cordon_error *error);
