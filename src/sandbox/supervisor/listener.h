/* Accepts connections on the sandbox's socket, and ends what each was doing when it closes. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Starts to accept on `supervisor->listener`, or goes on with that. */
void listener_resume(struct supervisor *supervisor);
/* For a socket that is connected already, which it takes. */
struct connection *listener_add_connection(struct supervisor *supervisor, int socket, cordon_error *error);
