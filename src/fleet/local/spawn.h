/* One-shot sandboxes on this host. The calling thread builds the walls, so that a refusal comes back at once. A thread
 * of the library's own is then the keeper, so that the deadlines hold whatever the caller does. */
#pragma once

#include "client/exec.h"

/* Runs the command under `command->policy`. It changes the command's callbacks, so give it a shallow copy. */
cordon_exec *local_spawn(cordon_command *command, cordon_error *error);
/* Joins the keepers' threads that have ended, or with `all` ends every one first. */
void local_spawn_join(bool all);
