/* Puts the forwarder's sockets (network/unix/forwarder.h) in the place of those that the plan lets through. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Before the provider starts, since it changes the view. Call sockets_close either way. */
int sockets_open(struct keeper *keeper, const struct provider *provider, cordon_error *error);
/* Once nothing runs inside. */
void sockets_close(struct keeper *keeper);
