/* Choosing what an undo takes, and refusing one that would lose someone else's work. */
#pragma once

#include "workspace/undo/model.h"

/* Selects the entries at or beneath `paths` (absolute; NULL for all), and what has to go with them: both ends of a
 * move, all in a folder that moves or goes, the folders that must come back, and the rest of a repository. Returns a
 * path that selects nothing, or NULL. */
const char *selection_make(struct model *model, const char *const *paths);
/* Gives an obstacle to each entry that cannot be undone without one that has one. */
void selection_spread_obstacles(struct model *model);
/* Fails, and names them, if any selected entry has a conflict or an obstacle, or the log is not whole. */
int selection_require_clean(const struct model *model, cordon_error *error);
