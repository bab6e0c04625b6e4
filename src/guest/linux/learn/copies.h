/* Copies of the host's files in the sandbox's private folders, made as the command asks for them. A copy first has
 * only the name, size, mode and time of the original, and gets its contents when it is read.
 *
 * The guest may write the workspace, so it follows no link here and writes on no other file system. */
#pragma once

#include "base/list.h"

#include <sys/stat.h>

void copies_set_folders(const struct strings *private_folders);
bool copies_are_allowed_on(dev_t device);

/* Paths have no link on the way. These two return whether there now is a copy, and 0 or an errno. */
bool copies_make(const char *path);
int copies_fill(const char *path, const struct stat *status);
/* For a file that is about to be emptied. */
void copies_skip_contents(const char *path);
bool copies_include(const char *path, const struct stat *status);
