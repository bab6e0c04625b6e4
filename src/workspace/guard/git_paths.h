/* Reads the paths that a repository's config names, from it and from all that it includes on whatever condition: a
 * command can make one true. The included files are marked on the way. */
#pragma once

#include "workspace/guard/state.h"

/* Zeroed but for `guard` is empty. The paths are absolute, or relative as git takes them. */
struct git_paths {
    struct guard *guard;
    struct strings hooks, programs, work_trees;
    size_t file_count;
    bool has_absolute; /* something is named by an absolute path into a root */
    bool includes;
    bool is_unreadable; /* a file in a root, or it is past a limit */
};

/* Reads the config that `name` leads to from `folder`. */
void git_paths_read(struct git_paths *paths, const char *folder, const char *name);
void git_paths_free(struct git_paths *paths);
