/* Writes a stage's changes to the host through a journal (workspace/journal), and brings the stage itself into line. */
#pragma once

#include "workspace/stage/handle.h"

/* Needs the lock on commits. `steps` is sorted, and each `base` is what the host has. If `last`, the stage is removed
 * afterwards. */
int stage_apply(struct stage *stage, const struct changes *steps, bool last, cordon_error *error);
/* Finishes or undoes a commit that was cut short. Returns 1 if that finished it and removed the stage. */
int stage_recover(struct stage *stage, cordon_error *error);
/* Removes a stage that is idle, with the event "discarded", after seeing to any commit that was cut short. Its roots
 * need not have been found. */
int stage_discard(struct stage *stage, cordon_error *error);
