/* From the keeper's description of a container to the engine's, and back. */
#pragma once

#include "providers/container/helper/engine_info.h"

/* The body for /containers/create. */
json_t *request_compose(const struct api *api, const json_t *description, const json_t *image,
                        const struct traits *traits, cordon_error *error);
/* Fails unless the engine's `record` of the container has the walls that `request` asked for. Returns the limits that
 * it has, with 0 for one that it dropped. */
json_t *request_read_back(const json_t *description, const json_t *request, const json_t *record, cordon_error *error);
