/* Reads the files that send git to another folder: a ".git" that is no folder, "commondir" and "gitdir". */
#pragma once

#include "workspace/guard/lookahead.h"

/* The path in the bytes of the pointer at `path`, as git reads it. False if git would find none. */
bool pointers_parse(const char *path, const struct buffer *bytes, char out[PATH_MAX]);
/* Follows the pointer `name` in `folder`. A folder leads to itself. The steps are those of both the way to the file and
 * the way that it names. Returns 1, or 0 if there is no such pointer, or -1 with errno set. */
int pointers_follow(const struct guard *guard, const char *folder, const char *name, struct way *way);
/* Sets the folder that has the config and the hooks of the work tree's repository. */
bool pointers_find_common(const struct guard *guard, const char *work_tree, char out[PATH_MAX]);
