/* Which changes a commit holds back: those to what the policy protects, and those that could make the host's git, an
 * editor or an agent run a program, at any depth. Names are compared without regard to case, which some file systems
 * ignore. */
#pragma once

#include "workspace/stage/handle.h"

/* Sets `hold`, `guarded` and `in_git` on each change, whose `host` must be up to date. */
int held_changes_find(const struct stage *stage, struct changes *changes, cordon_error *error);
/* By the policy's paths alone. */
bool held_changes_is_protected(const struct stage *stage, const struct change *change);
