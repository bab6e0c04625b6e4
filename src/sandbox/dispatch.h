/* Passes what the guest and the gate report to the modules that it concerns. The owner of both is the keeper. */
#pragma once

#include "network/gate.h"
#include "protocol/channel.h"

extern const struct channel_handler dispatch_guest;
extern const struct gate_listener dispatch_gate;
