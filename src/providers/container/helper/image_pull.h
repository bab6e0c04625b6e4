#pragma once

#include "providers/container/helper/api.h"

/* The engine's record of the image, which is pulled first if it is missing, with word of its progress. */
json_t *image_obtain(struct api *api, const char *reference, cordon_error *error);
