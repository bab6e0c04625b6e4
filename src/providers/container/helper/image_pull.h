/* Getting an image into the engine. */
#pragma once

#include "providers/container/helper/engine_api.h"

/* The engine's record of the image, which is pulled first if it is missing, with lines of progress. */
json_t *image_pull_if_missing(struct engine_api *api, const char *reference, cordon_error *error);
