/* The further services of a stack. Each has a guest, and so a keeper of its own, which shares the first one's plan and
 * stage and has no gate. The loss of one is not the loss of the sandbox. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* For a long-lived sandbox that is ready. A service that cannot be entered says so when it is asked for. */
int services_open(struct keeper *keeper, cordon_error *error);
/* The keeper for commands in that service, which may be NULL for the sandbox's own. */
struct keeper *services_route(struct keeper *keeper, const char *name, cordon_error *error);
/* Jobs that still run finish as "killed". */
void services_close(struct keeper *keeper);
