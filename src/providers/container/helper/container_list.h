/* What an engine runs, and which of it is Cordon's. */
#pragma once

#include "providers/container/helper/api.h"

/* The answer to ENGINE_LIST. */
json_t *list_containers(struct api *api, cordon_error *error);
