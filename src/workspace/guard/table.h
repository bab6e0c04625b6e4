/* The files that editors, agents and hook managers obey unasked, so that a program runs or is allowed more.
 *
 * Every path here is clean and relative to the workspace. Letter case is ignored, as some file systems ignore it.
 * Nothing touches a file or allocates. */
#pragma once

#include "workspace/guard/table_rows.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* The row that lists `path` or a folder above it; or NULL. A link also gets the row of a name that it stands on the
 * way to, as a link named ".vscode" does. Of `type`, only whether it is a link matters. */
const struct table_row *table_find(const char *path, mode_t type);
/* Whether `path` is a dependency folder or in one. */
bool table_is_exempt(const char *path);
/* Whether moving a folder can bring a file in it under a row, or under another name of one. */
bool table_move_matters(const char *from, const char *to);
