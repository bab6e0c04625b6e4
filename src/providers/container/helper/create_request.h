/* From the keeper's description of a container to the engine's, and back. */
#pragma once

#include "providers/container/helper/engine_info.h"

/* The body for /containers/create. */
json_t *create_request_make(const struct engine_api *api, const json_t *description, const json_t *image,
                            const struct engine_info *info, cordon_error *error);
/* Fails unless the engine's `record` of the container has the walls that `request` asked for. */
int create_request_verify(const json_t *description, const json_t *request, const json_t *record, cordon_error *error);
