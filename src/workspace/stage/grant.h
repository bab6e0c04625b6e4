/* Where a sandbox cannot see the host's files, each grant to write outside the workspace comes back through a stage of
 * its own, of STAGE_KIND_TRANSFERRED. It is committed at the end even under --stage, as the grant reaches the host in
 * any other tier. It is established only then, so a sweep removes it if the keeper dies first. */
#pragma once

#include "workspace/stage/stage.h"

/* `entry` is a writable file or folder of the plan's view, which is left as it is. `apart` has the paths of the entries
 * that travel by themselves, and so not within a grant above them. */
struct stage *grant_stage_create(const struct plan *plan, const struct entry *entry, const struct strings *apart,
                                 cordon_error *error);
