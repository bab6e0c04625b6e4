/* Which of the files that lead git from one folder to another a commit may take: those that git writes for a new
 * worktree or submodule. They are judged by the tree as the commit will leave it. */
#pragma once

#include "workspace/stage/handle.h"

/* For a new ".git" file, "commondir" or "gitdir" that holds `text`. */
bool git_pointers_accept(const struct stage *stage, const struct changes *changes, const struct change *change,
                         const struct buffer *text);
/* Whether a file of git's goes with the linked worktree that it belongs to. */
bool git_pointers_accept_removal(const struct stage *stage, const struct changes *changes, const struct change *change);
/* For the core.worktree of the config file that `change` is. Gives the folder that it names. */
bool git_pointers_accept_work_tree(const struct stage *stage, const struct changes *changes,
                                   const struct change *change, const char *value, char work_tree[PATH_MAX]);
