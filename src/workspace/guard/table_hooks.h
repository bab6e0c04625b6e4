/* The git hooks that a command may install. */
#pragma once

#include "base/buffer.h"

/* Whether a regular file is the hook that git-lfs installs under `name`: it runs the user's own git-lfs and no more. */
bool table_hooks_is_lfs(const char *name, const struct buffer *contents);
