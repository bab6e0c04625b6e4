/* Serves what a client sends: a command, a file operation, or a request about the sandbox (protocol/keeper.h). */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* A channel's `message`, whose owner is the connection. */
int requests_handle(void *owner, struct message *message, cordon_error *error);
