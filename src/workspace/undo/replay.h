/* Plays a step's log back into a model. What cancels out leaves an entry whose first and last are the same. */
#pragma once

#include "workspace/undo/model.h"

/* Fills an empty model, and opens the roots that the log names. It looks at the host's files only to tell whether the
 * last change happened, where a kill has left that open. */
int replay_log(struct model *model, cordon_error *error);
