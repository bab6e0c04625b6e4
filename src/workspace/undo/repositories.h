/* What is special about git's own files in an undo. */
#pragma once

#include "workspace/undo/model.h"

/* Sets each entry's `repository`, `is_object` and `is_refresh`, and drops the conflicts that are only git's
 * housekeeping: an index that was refreshed, and objects that were touched or packed. */
void repositories_review(struct model *model);

/* Leaves the step's objects in each selected repository where anything else may need them: someone has used it since,
 * or a part of it cannot be undone. A repository that the step made then stays whole. */
void repositories_keep_objects(struct model *model);

/* Fails if git holds the lock of a file that the undo would replace. */
int repositories_require_idle(struct model *model, cordon_error *error);

/* Whether it is in a ".git", or in a root that is a repository and not the workspace. A patch leaves those out. */
bool repositories_is_hidden(const struct model *model, const struct model_entry *entry);
/* Whether it is the one entry by which a repository that stays whole is named to the user. */
bool repositories_names_whole(const struct model_entry *entry);
