/* Hard links: names that share a file go on sharing it, in a copy of the workspace and after a commit. */
#pragma once

#include "os/locate.h"

#include <stdbool.h>
#include <sys/stat.h>

/* The files with several names that have been copied so far. Zeroed is empty. */
struct hard_links {
    void *tree;
};

#define AUTO_HARD_LINKS __attribute__((cleanup(hard_links_free))) struct hard_links

/* Makes `to` another name of the copy of `source`, if there is one. Otherwise the caller makes a copy, which is noted
 * as being at `path` beneath `top`. A file system that refuses the link also gets a copy. */
bool hard_links_reuse(struct hard_links *links, const struct stat *source, int top, const char *path,
                      const struct location *to);
void hard_links_free(struct hard_links *links);
