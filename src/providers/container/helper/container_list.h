/* What an engine runs, and which of it is Cordon's. */
#pragma once

#include "providers/container/helper/engine_api.h"

/* The answer to ENGINE_LIST. */
json_t *container_list(struct engine_api *api, cordon_error *error);
