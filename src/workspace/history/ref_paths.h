/* Which changes can alter a repository's refs, by their paths alone. A folder need not be a repository yet, since
 * it cannot become one without such a change. The static guest links this. */
#pragma once

#include <stddef.h>

/* A step's keeper follows this many folders at a time, the last that it was told of. */
enum { REF_PATHS_MAX_FOLDERS = 32 };

/* The length of the next start of an absolute path, at least `shortest` long, that is a folder whose refs may be at the
 * path, or a ".git" that is itself about to move; or 0. */
size_t ref_paths_next_folder(const char *path, size_t shortest);
