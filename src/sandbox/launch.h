/* From a plan to a ready guest: trying providers in turn, and believing only the walls that are shown. */
#pragma once

#include "providers/choice.h"
#include "sandbox/keeper.h"

/* Goes through the plan's candidates until `attempt` succeeds. One that is unavailable or refuses lets the next try; if
 * none is left, the refusal gives each one's reason. */
typedef int candidate_attempt(void *context, const struct candidate *candidate, cordon_error *error);
int try_candidates(const struct plan *plan, candidate_attempt *attempt, void *context, cordon_error *error);

/* A candidate_attempt on a keeper. After a failure the keeper is as it was. */
int keeper_launch(void *context, const struct candidate *candidate, cordon_error *error);
/* Sets up a guest that its provider has started, and waits for its evidence. */
int keeper_greet(struct keeper *keeper, cordon_error *error);
/* Ends and removes all that a launch made. */
void keeper_dismantle(struct keeper *keeper);

extern const struct channel_handler keeper_channel_handler;
