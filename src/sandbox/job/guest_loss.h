/* What follows when a guest has gone, or can no longer be believed. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Closes the channel, and tells every job and the keeper's listener. During a launch it fails that instead. */
void guest_loss_handle(struct keeper *keeper, const cordon_error *cause);
