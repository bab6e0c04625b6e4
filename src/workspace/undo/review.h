/* Compares a step's model with the host: what the step changed, what an undo still has to do, and what someone else has
 * done to the same files. */
#pragma once

#include "workspace/undo/model.h"

struct review_options {
    /* A file with the step's size and time has still been changed if its change time has moved. An undo moves that of
     * the files which it restores, so only times after the latest undo count. */
    struct timespec undone_at;
    enum review_purpose purpose;
};

/* Fills an empty model from its step, with all that is marked "found by the review". */
int review_step(struct model *model, const struct review_options *options, cordon_error *error);

/* Whether an undo takes away the folder that is there. */
bool review_removes_folder(const struct model_entry *entry);
/* Whether a program still has the file open for writing, or locked, at that time by the wall clock. */
bool review_stays_in_use(int dir, const char *name, int64_t deadline_ms);
