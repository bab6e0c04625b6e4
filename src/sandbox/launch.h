/* From a plan and a provider to a sandbox that is ready for commands. launch.c has every step, in order. */
#pragma once

#include "sandbox/candidates.h"
#include "sandbox/core/keeper_state.h"

/* A candidate_attempt whose context is a keeper. After a failure the keeper is as it was. */
int launch_attempt(void *context, const struct candidate *candidate, cordon_error *error);
/* Ends and removes all that a launch made, but the stage. */
void launch_undo(struct keeper *keeper);
