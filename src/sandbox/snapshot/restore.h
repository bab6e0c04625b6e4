/* Starts a sandbox from a snapshot. The provider lays the snapshot's layers beneath each folder that has any.
 *
 * Nothing that the snapshot's sandbox could write on the host is written again. The workspace is staged, over the
 * snapshot and not over the host's folder. Any other folder becomes a private one, and a single file is read-only. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Before the stages are made. Does nothing for a plan that starts from no snapshot. */
int restore_fit_view(struct keeper *keeper, const struct provider *provider, cordon_error *error);
/* What that does to the plan, for `explain`. */
int restore_fit_plan(struct plan *plan, const struct provider *provider, cordon_error *error);
/* Once the guest is ready. */
int restore_finish(struct keeper *keeper, cordon_error *error);
