/* Where a sandbox cannot see the host's files, each grant to write outside the workspace comes back through a stage of
 * its own, of STAGE_KIND_TRANSFERRED. It is committed at the end even under --stage, as the grant reaches the host in
 * any other tier. It is established only then, so a sweep removes it if the keeper dies first. */
#pragma once

#include "workspace/stage/stage.h"

/* `entry` is a writable file or folder of the plan's view, which is left as it is. `apart` has the paths of the entries
 * that travel by themselves, and so not within a grant above them. */
struct stage *grant_stage_create(const struct plan *plan, const struct entry *entry, const struct strings *apart,
                                 cordon_error *error);

/* The same for a sandbox that does see the host's files, and must not write them: appends a stage, as yet without its
 * layers, for each writable folder that is not part of `stage`, which may be NULL. */
int grant_stages_for_folders(const struct plan *plan, const struct stage *stage, struct stage **grants,
                             cordon_error *error);
/* Points the view's entry at the host's folder again. */
int grant_stage_withdraw(struct stage *grant, struct plan *plan, cordon_error *error);
