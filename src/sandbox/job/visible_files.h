/* Reads, from outside, only what the command could itself have read in the workspace. Paths are absolute and clean. */
#pragma once

#include "base/buffer.h"
#include "plan/plan.h"

/* Replaces the path by where the workspace's links lead it. That ends at the first link's target that is hidden. */
void visible_files_follow_links(const struct plan *plan, char path[PATH_MAX]);
/* False unless it is a regular file, reached by no link, of at least one byte and at most `max_bytes`. */
bool visible_files_read(const struct plan *plan, const char *path, size_t max_bytes, struct buffer *text);
