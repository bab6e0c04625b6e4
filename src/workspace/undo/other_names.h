/* Finds the hard links that a log does not name. A step may remove one name of a file, or write through one and then
 * remove it, and an undo needs one of the others. Nothing but a search tells where they are, so it is made only then,
 * and has a limit. */
#pragma once

#include "workspace/undo/model.h"

enum { OTHER_NAMES_MAX_SEARCHED = 200 * 1000 };

/* Adds an entry for each that it finds. For a count, it looks only for files that the step changed. */
int other_names_find(struct model *model, enum review_purpose purpose, cordon_error *error);
