/* Finds the workspace's git repository, and shows it if it lies outside.
 *
 * A ".git" file is just text in the workspace, which an earlier sandbox may have written. It is believed only when the
 * folder that it names, which no sandbox could write, points back. */
#pragma once

#include "plan/planner.h"

planner_step git_repository_find;

struct git_core_settings {
    char work_tree[PATH_MAX];
    bool bare;
};

/* Leaves alone what the repository's config does not set. False if the path is too long. */
bool git_repository_read_core(const char *git_dir, struct git_core_settings *core);
/* The first line of a file such as HEAD. */
bool git_repository_read_line(const char *folder, const char *name, char out[PATH_MAX]);
