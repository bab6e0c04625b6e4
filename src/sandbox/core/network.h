/* Opens the gate for a sandbox, and prepares the sandbox's network for it. */
#pragma once

#include "network/gate.h"
#include "sandbox/core/keeper_state.h"

/* After GUEST_SETUP, while the walls are being built. Leaves keeper->gate NULL if the plan has no use for one or the
 * provider cannot carry one. The listener's owner is the keeper. */
int network_open_gate(struct keeper *keeper, const struct gate_listener *listener, cordon_error *error);
/* Once the guest is ready. A network that cannot be prepared is CORDON_ERROR_REFUSED if `required`, and otherwise only
 * withdrawn from the offer. */
int network_finish_gate(struct keeper *keeper, bool required, cordon_error *error);
