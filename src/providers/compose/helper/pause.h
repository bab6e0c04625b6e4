/* Pausing every container of a stack, with what its services run by themselves. */
#pragma once

#include "providers/container/helper/engine_api.h"

/* A pause that fails leaves them all running. */
int pause_stack(struct engine_api *api, const char *name, bool paused, cordon_error *error);
