/* The locks that keep diffs, commits and discards apart. Each is on a folder, and so ends with its holder. */
#pragma once

#include "workspace/stage/handle.h"

enum { STAGE_LOCK_TIMEOUT_MS = 60 * 1000, COMMIT_LOCK_TIMEOUT_MS = 10 * 60 * 1000, STAGE_LOCK_RETRY_US = 2000 };

int stage_lock(const struct stage *stage, unsigned timeout_ms, cordon_error *error);
void stage_unlock(const struct stage *stage);
/* One commit at a time, of any stage, from its first look at the host: two could otherwise both find a file unchanged,
 * or each take a read-only folder that the other has opened for a writable one. Take it after the stage's own lock. */
int stage_lock_commits(const struct stage *stage, unsigned timeout_ms, cordon_error *error);
void stage_unlock_commits(const struct stage *stage);
