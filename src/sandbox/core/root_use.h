/* A private root at a launch, and the users that commands and file operations ask for. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* After the probe: makes the plan anew without a private root, if the provider has none. */
int root_use_fit_plan(struct keeper *keeper, cordon_error *error);
/* After a failed launch: whether to try again without one. If so, the plan has been made anew. */
bool root_use_falls_back(struct keeper *keeper, const cordon_error *cause);

/* Why the sandbox has no other user than its default one, with the remedy. */
const char *root_use_gap(const struct keeper *keeper);
/* `user` may be NULL. */
bool root_use_is_default_user(const struct keeper *keeper, const char *user);
int root_use_check_user(const struct keeper *keeper, const char *user, cordon_error *error);
