/* The files in which git keeps its index or an unfinished operation, and by which a later git can be made to run or to
 * write anything. `name` is a path from the git folder, in any letter case. */
#pragma once

#include "base/buffer.h"

bool git_state_is_listed(const char *name);
/* The most that is read of a guarded file in order to judge it. An index grows with its project. */
size_t git_state_max_bytes(const char *path);
/* `path` may be any that ends with such a name. False for other files. */
bool git_state_is_harmless(const char *path, const struct buffer *contents);
