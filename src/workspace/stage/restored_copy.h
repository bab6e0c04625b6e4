/* A stage that is a copy, here or in the sandbox, and starts from a snapshot. Its manifest is that of the snapshot's
 * own stage, so that what the host has changed since that began is a conflict, and is never put back as it was. */
#pragma once

#include "store/snapshot/snapshot.h"
#include "workspace/stage/handle.h"

/* Puts the manifest among a snapshot's own files. `stage_dir` is the stage's folder. -1 with errno set. */
int restored_copy_save(int stage_dir, int files);
/* In place of copy_layer_make. */
int restored_copy_make(struct stage *stage, const struct snapshot *snapshot, cordon_error *error);
