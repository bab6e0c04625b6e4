/* Serves the requests that name an exec: kill, signal, resize, input and logs. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Any other request fails as one that this version does not know. */
int exec_requests_serve(struct connection *connection, struct message *message, cordon_error *error);
