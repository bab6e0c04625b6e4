/* Writes the patch, or its summary: headers from the list of changes, and hunks from git. */
#pragma once

#include "workspace/stage/compare.h"
#include "workspace/stage/handle.h"

/* Writes the diff from each change's `host` to its `staged`, as enum cordon_diff_flag says. */
int diff_write(const struct diff_source *source, const struct changes *changes, unsigned flags, int fd,
               cordon_error *error);
/* The stage is unlocked before the first write, which may block. */
int stage_diff(const struct stage *stage, const struct changes *changes, unsigned flags, int fd, cordon_error *error);
