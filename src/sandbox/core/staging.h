/* The keeper's part in a staged workspace. A provider that works on a copy of the workspace always has a stage, through
 * which its changes come back. So has a sandbox under --nested, for each folder that it may write. */
#pragma once

#include "sandbox/core/denials.h"
#include "sandbox/core/keeper_state.h"

/* Between a provider's probe and its start: makes the stage if need be, in the way that suits this provider. */
int staging_prepare(struct keeper *keeper, const struct provider *provider, cordon_error *error);
/* After a failed launch: whether only the overlay was at fault, so that the next attempt will use a copy. */
bool staging_falls_back(struct keeper *keeper, const cordon_error *cause);
/* The guest is ready: from here on the stage is kept. */
int staging_establish(struct keeper *keeper, cordon_error *error);
/* Ends a sandbox that worked on copies or under --nested, fetches its changes, and without --stage commits them.
 * Protected paths that are held back go to `denials`, unless that is NULL. Does nothing for any other sandbox, or a
 * second time. */
int staging_fetch_changes(struct keeper *keeper, struct denials *denials, cordon_error *error);
/* Nothing in the sandbox will write again. Without --stage this commits, and adds notices of what was held back or why
 * the stage is kept. A second call does nothing. */
void staging_finish(struct keeper *keeper);
