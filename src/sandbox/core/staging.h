/* The keeper's part in a staged workspace. A provider that carries the workspace away always has a stage, through which
 * its changes come back. */
#pragma once

#include "sandbox/keeper.h"

/* Between a provider's probe and its start: makes the stage if need be, in the way that suits this provider. */
int staging_prepare(struct keeper *keeper, const struct provider *provider, cordon_error *error);
/* After a failed launch: whether only the overlay was at fault, so that the next attempt will use a copy. */
bool staging_falls_back(struct keeper *keeper, const cordon_error *cause);
/* The guest is ready. */
int staging_establish(struct keeper *keeper, cordon_error *error);
/* Ends a sandbox that carried the workspace away, and fetches its changes. Does nothing for any other, or again. */
int staging_bring_back(struct keeper *keeper, cordon_error *error);
/* Nothing in the sandbox will write again. Without --stage this commits, and reports what was held back (as a one-shot
 * run's denials, else as notices) or why the stage is kept. A second call does nothing. */
void staging_finish(struct keeper *keeper);
