/* Serves SANDBOX_SNAPSHOT. One snapshot is taken at a time, and the other requests wait their turn. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

int snapshot_requests_serve(struct connection *connection, struct cursor *body, cordon_error *error);
/* The connection has ended. That calls its snapshot off, or ends its passing one. */
void snapshot_requests_leave(struct connection *connection);
/* Fails those that are not done, since the sandbox ends. */
void snapshot_requests_close(struct supervisor *supervisor);
