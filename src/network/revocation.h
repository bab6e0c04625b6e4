/* Ends the connections that the rules allowed when they were made, and allow no more. */
#pragma once

#include "network/gate_connection.h"

/* Resets both ends of each. Returns how many there were. */
size_t revocation_end_connections(struct gate_connections *connections);
