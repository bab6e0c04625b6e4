/* Choosing what a commit takes, and refusing one that would lose the host's own work. */
#pragma once

#include "workspace/stage/handle.h"

enum commit_outcome {
    COMMIT_ALL,          /* the stage has been removed */
    COMMIT_PART,         /* it keeps what was not selected */
    COMMIT_ALL_BUT_HELD, /* it keeps what was held back, and `error` tells the user why and where */
};

/* Reviews the changes, commits those at or beneath `paths` (NULL for all), and marks them. Returns the outcome. */
int stage_commit(struct stage *stage, struct changes *changes, const char *const *paths, bool force,
                 cordon_error *error);
