/* The files in which git keeps an unfinished operation, and by which a later git can be made to run or to write
 * anything. `name` is a path from the git folder, in any letter case. */
#pragma once

#include "base/buffer.h"

bool git_state_is_listed(const char *name);
/* `path` may be any that ends with such a name. False for other files. */
bool git_state_is_harmless(const char *path, const struct buffer *contents);
