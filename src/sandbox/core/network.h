/* Opens the gate for a sandbox, and prepares the sandbox's network for it.
 *
 * A sandbox with no allow-list has its gate on standby: the guest only waits for look-ups, on one socket, and the gate
 * opens at the first of those or of the changes to the rules. By then the keeper may have given up the right to enter
 * the sandbox's network, so such a gate does without routes and raw sockets. */
#pragma once

#include "network/gate.h"
#include "sandbox/core/keeper_state.h"

/* After GUEST_SETUP, while the walls are being built. Leaves keeper->gate NULL if the plan has no use for one or the
 * provider cannot carry one. The listener's owner is the keeper. */
int network_open_gate(struct keeper *keeper, const struct gate_listener *listener, cordon_error *error);
/* Once the guest is ready. A network that cannot be prepared is CORDON_ERROR_REFUSED if `required`, and otherwise only
 * withdrawn from the offer. */
int network_finish_gate(struct keeper *keeper, const struct gate_listener *listener, bool required,
                        cordon_error *error);
/* Opens a gate that is on standby. */
int network_wake_gate(struct keeper *keeper, cordon_error *error);
/* Serves a message of RANGE_GATE. */
int network_handle(struct keeper *keeper, struct message *message, cordon_error *error);
