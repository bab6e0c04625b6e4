/* Finds the changes in an overlay's upper layer, which holds only what was written: a whiteout for what was deleted,
 * and an "opaque" mark on a folder that hides the host's. It keeps nothing of what the host had, so that is taken from
 * the host now and from the log of origins, and whatever is younger than the stage is a conflict. */
#pragma once

#include "workspace/stage/restored.h"

/* Adds to `found`, unsorted. `idle`: nothing will write to the stage again. */
int overlay_scan(const struct stage *stage, const struct stage_picture *picture, bool idle, struct changes *found,
                 cordon_error *error);
