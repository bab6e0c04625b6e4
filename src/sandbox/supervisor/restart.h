/* Starting a sandbox afresh on the files that it has: every exec is killed, and it gets a new boot id. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Gives a sandbox that a server makes a file of its own for its boot id, which a provider may show in the kernel's
 * place. Returns the file's path, or NULL if it is to have none. */
const char *restart_prepare(struct supervisor *supervisor);
/* Serves SANDBOX_RESTART, for a sandbox that is not paused. Unless it fails, the connection is answered later. */
int restart_serve(struct connection *connection, cordon_error *error);
/* After an exec's last process has gone. */
void restart_answer_if_done(struct supervisor *supervisor);
