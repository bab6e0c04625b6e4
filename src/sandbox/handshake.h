/* The first exchange with a guest that its provider has started: the keeper says how it is to confine itself, and it
 * answers with evidence of its walls. The two halves are apart, so that a launch can do other work in between. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* The first half of handshake_begin, which is all that a guest from a snapshot needs. */
int handshake_open(struct keeper *keeper, cordon_error *error);
/* Opens the channel, and sends GUEST_SETUP. */
int handshake_begin(struct keeper *keeper, cordon_error *error);
/* Turns the loop until GUEST_READY. A wall that the provider promised and the evidence lacks is
 * CORDON_ERROR_UNAVAILABLE. */
int handshake_finish(struct keeper *keeper, cordon_error *error);
