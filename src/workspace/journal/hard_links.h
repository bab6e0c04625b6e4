/* Hard links: names that share a file go on sharing it, in a copy of the workspace and after a commit. */
#pragma once

#include "os/locate.h"

#include <stdbool.h>
#include <sys/stat.h>

/* The files with several names that have been copied so far. Zeroed is empty. */
struct links {
    void *tree;
};

#define AUTO_LINKS __attribute__((cleanup(links_free))) struct links

/* Makes `to` another name of the copy of `source`, if there is one. Otherwise the caller makes a copy, which is noted
 * as being at `path` beneath `top`. A file system that refuses the link also gets a copy. */
bool links_reuse(struct links *links, const struct stat *source, int top, const char *path, const struct location *to);
void links_free(struct links *links);
