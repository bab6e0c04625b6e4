/* The list of a stage's changes: read from its folder, or else found in its trees. */
#pragma once

#include "workspace/stage/handle.h"

/* The changes as they were when the sandbox ended; listed now, as unsealed, if its keeper could not. For a stage that
 * is not `idle`, as they are at this moment. */
int stage_changes(struct stage *stage, bool idle, struct changes *changes, cordon_error *error);
