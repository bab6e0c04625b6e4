/* An undo moves files and folders back without looking into them. If a later command has changed one meanwhile, that
 * would carry its work to a name at which the guard might have held it. The later steps' logs tell. */
#pragma once

#include "workspace/undo/review.h"

/* Gives a conflict to each entry whose file is to move back, and has or holds a change of a later command. */
int later_steps_find_conflicts(struct model *model, const struct review_options *options, cordon_error *error);
