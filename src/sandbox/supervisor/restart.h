/* Starting a sandbox afresh on the files that it has: every exec is killed, and it gets a new boot id. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* For the plan. NULL unless the sandbox has an owner, since only a server restarts one. */
const char *restart_first_boot_id(struct supervisor *supervisor);
/* Serves SANDBOX_RESTART, for a sandbox that is not paused. Unless it fails, the connection is answered later. */
int restart_serve(struct connection *connection, cordon_error *error);
/* After an exec's last process has gone. */
void restart_answer_if_done(struct supervisor *supervisor);
