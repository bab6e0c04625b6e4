/* Makes the folders that --write names and that do not exist yet. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Once a provider has been found able to enforce the plan. The view is then made anew, from what exists. */
int new_folders_make(struct keeper *keeper, cordon_error *error);
/* For a sandbox that could not be started: removes those that are still empty. */
void new_folders_remove(const struct plan *plan);
