/* A fork's plan is made with the variables that its parent's was made with. So it has the same secrets, toolchains and
 * --env values whoever asks for it, and none of them is ever stored: they go from one supervisor to the other. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Serves SANDBOX_ENVIRONMENT. */
void fork_environment_send(struct connection *connection);
/* Makes the parent's this process's own. Those that `changes` names, and those that say where Cordon's own files are
 * and which session it runs in, stay the caller's. */
int fork_environment_adopt(const char *state_path, const char *parent_id, const cordon_policy *changes,
                           cordon_error *error);
