/* A step's held files, set against what the host has now: to be shown, or put in place. */
#pragma once

#include "base/json.h"
#include "workspace/step/step.h"

/* `paths` are as in undo.h. Both return the list of the files that were selected, each as a change in a stage's report,
 * with its "reason". */

/* Appends their patch to `fd`, unless that is -1, beneath lines that say that they are held. */
json_t *held_review_diff(struct step *step, const char *const *paths, unsigned flags, int fd, cordon_error *error);
/* Applies all or none, as the step `new_id`, which stays as it is if none was selected. They are then no
 * longer held. */
json_t *held_review_commit(struct step *step, const char *const *paths, bool force, char new_id[STEP_ID_SIZE],
                           cordon_error *error);
