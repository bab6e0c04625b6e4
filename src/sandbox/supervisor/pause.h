/* Pausing and resuming: a freeze (sandbox/core/freeze.h) with a state of its own, during which the TTLs stand still. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Serves SANDBOX_PAUSE and SANDBOX_RESUME. Unless it fails, the connection is answered, now or later. */
int pause_serve(struct connection *connection, struct message *message, cordon_error *error);
/* For the end of a TTL under --auto-pause. If it cannot be paused, the sandbox expires. */
void pause_on_timeout(struct supervisor *supervisor, const char *cause);
