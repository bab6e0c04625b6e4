/* Takes a file out of use without losing it, by renaming it where it is. No link on the way is followed. */
#pragma once

#include "workspace/guard/guard.h"

#include <limits.h>

/* Returns a descriptor of the folder that holds `path`, or -1. */
int set_aside_open_folder(const char *path);
bool set_aside(const char *path, char new_name[NAME_MAX + 1]);
/* Whether set_aside gives such a name. */
bool set_aside_is_name(const char *name);
/* Makes a regular file or a link at `path`. */
bool set_aside_put_back(const char *path, const struct guard_contents *contents);
