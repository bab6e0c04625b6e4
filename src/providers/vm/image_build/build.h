/* Making and managing images. It runs the host's own tools, and needs no privilege. */
#pragma once

#include "providers/vm/image_build/builder.h"

/* Replaces any image of that name, once the new one is whole. */
int image_build(const struct recipe *recipe, cordon_error *error);
int image_remove(const char *name, cordon_error *error);
/* Each image's description, with its "name". */
json_t *image_list(cordon_error *error);
