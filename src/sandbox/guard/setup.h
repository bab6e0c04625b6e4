/* Decides whether a sandbox gets a broker, and what that is to guard. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Before the provider starts, and after the stage has taken its part of the view. */
int guard_setup_prepare(struct keeper *keeper, cordon_error *error);
/* After the provider has started, with its rules known. Adds the broker's socket to the guest's set-up message. */
int guard_setup_finish(struct keeper *keeper, struct message *message, cordon_error *error);
