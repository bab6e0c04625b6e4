/* Git checks a path when it adds it to the index, and not when it reads the index back. So from a forged one, a
 * checkout would write into a git folder or outside the work tree. */
#pragma once

#include "base/buffer.h"

/* Whether this is an index as git writes one, all of whose paths are plainly in the work tree. */
bool index_paths_are_plain(const struct buffer *index);
