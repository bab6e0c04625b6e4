/* What a one-shot run's keeper answers on its socket: those requests of protocol/keeper.h that need no second command.
 */
#pragma once

#include "sandbox/core/keeper_state.h"

/* For run_record_open. The owner is the keeper. */
void run_requests_accept(void *owner, short revents);
/* Once the sandbox has gone, which is what those who asked for that are waiting to hear. */
void run_requests_close(struct keeper *keeper);
