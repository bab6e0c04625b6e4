/* A part of a snapshot as one plain tree, for a sandbox that cannot have its layers mounted. */
#pragma once

#include "store/snapshot/snapshot.h"

/* Makes the tree as `name` in `dir`, where nothing has that name yet. Blocks. */
int layer_copy(const struct snapshot *snapshot, const struct snapshot_part *part, int dir, const char *name,
               cordon_error *error);
