/* A stage that is the upper layer of an overlay. The provider mounts it; this makes its folders. */
#pragma once

#include "workspace/stage/handle.h"

/* NULL if an overlay is worth trying, else the reason. */
const char *stage_overlay_obstacle(const struct stage *stage);
int overlay_layer_make(const struct stage *stage, size_t root, cordon_error *error);
