/* An overlay that is mounted without privilege refuses, with EXDEV, to rename a folder of the lower layer. It does
 * rename one that was made in the upper layer. So such a folder is first rebuilt in its place, entry by entry. */
#pragma once

#include <stdbool.h>

/* Whether the entries of a folder may be moved into one of another name. NULL allows all. */
typedef bool folder_rebuild_check(int dir, const char *name);

/* Rebuilds the folder if it cannot be renamed as it is. Returns -1, with everything put back, if that fails. */
int folder_rebuild_if_needed(int dir, const char *name, folder_rebuild_check *check);
