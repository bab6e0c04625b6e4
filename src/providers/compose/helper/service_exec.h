/* The guest of one service, started with the engine's exec call. */
#pragma once

#include "providers/container/helper/engine_api.h"

/* Serves COMPOSE_ENTER: starts the guest, and relays its channel until either end closes. */
void service_exec_relay(struct engine_api *api, const json_t *request, cordon_error *error);
