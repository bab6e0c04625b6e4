/* The hooks that `git init` and `git clone` copy into each new repository of the user's. */
#pragma once

#include "workspace/step/origin.h"

/* Whether the file at an absolute path is a hook, and the template of that name has the same contents. */
bool templates_have_hook(const struct recording_origin *origin, const char *path, mode_t mode,
                         const struct buffer *contents);
