/* Ends the sandbox's processes and removes what was made for them. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* For a one-shot sandbox whose guest has no more to do: kills it, where the provider can, so that its end overlaps the
 * keeper's last work. */
void release_early(struct keeper *keeper);
/* After a launch, even a failed one, once no job is left. The plan and the stage stay. */
void release_resources(struct keeper *keeper);
