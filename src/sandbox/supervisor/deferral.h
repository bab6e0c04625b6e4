/* A request that would start something in a frozen sandbox waits until the thaw, as does the rest of its connection. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Takes the message's descriptors. `handle` gets the message later, from the loop. */
int deferral_add(struct connection *connection, struct message *message,
                 int (*handle)(void *connection, struct message *message, cordon_error *error), cordon_error *error);
/* Hands each over again, now that the sandbox has thawed or its requests are to be refused. */
void deferral_replay_all(struct supervisor *supervisor);
void deferral_cancel(struct connection *connection);
