/* SANDBOX_CONNECT. */
#pragma once

#include "sandbox/supervisor/connection.h"

int port_requests_serve(struct connection *connection, struct message *message, cordon_error *error);
