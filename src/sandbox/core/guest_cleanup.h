/* Has the cleaner end a guest on this host, should the keeper be killed. A guest normally ends with its channel, but
 * one that a command has taken over would not. For any other provider these do nothing. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Opens a handle of the guest's process. Done before the wait for the guest, it costs the launch no time. */
void guest_cleanup_open(struct keeper *keeper);
/* Registers the guest after a short delay, so that a run that is over sooner need not start a cleaner. */
void guest_cleanup_schedule(struct keeper *keeper);
/* Registers it at once if that is still to be done, for a keeper that may be about to be suspended. */
void guest_cleanup_hasten(struct keeper *keeper);
void guest_cleanup_close(struct keeper *keeper);
