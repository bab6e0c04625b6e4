/* E2B's clients give a Dockerfile's CMD the ready command "sleep 20", which E2B runs once. Here it would delay every
 * sandbox. So the build notes which processes and ports there are after that wait, and a sandbox waits only for those.
 */
#pragma once

#include "apps/server/builder/template_shell.h"

/* Before a build tries the commands: what was noted for its base may no longer hold. */
int template_ready_forget(json_t *settings, cordon_error *error);
/* After that. Any other ready command is left alone, and so is this one if the sandbox cannot tell. */
int template_ready_note(struct shell *shell, json_t *settings);
