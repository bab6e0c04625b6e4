/* A move is a deletion and an addition. Where the addition is held back, the deletion must not take the only copy. A
 * file counts as moved if a held one has its size and time, as after a rename, or its name, or if held files have half
 * of its lines, as after a copy or an edit. A wrong guess only spares a file. */
#pragma once

#include "workspace/stage/handle.h"

/* Holds back the deletion of each file that seems to have moved to a place that is held back. */
int moves_hold(const struct stage *stage, struct changes *changes, cordon_error *error);
/* Whether dropping what is held back, once the rest is committed, might lose the last copy of somebody's work. */
bool moves_hold_only_copies(const struct changes *changes);
