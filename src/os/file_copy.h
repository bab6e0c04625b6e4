/* Copying a file's contents in the cheapest way that its file system offers. */
#pragma once

#include <stdbool.h>

/* `to` is empty. It shares the blocks of `from` where it can, and holes stay holes, so that a large sparse file cannot
 * fill the disk. `is_cancelled` may be NULL; it is asked between pieces, and sets errno when it says yes. Returns -1
 * with errno set. */
int file_copy_contents(int from, int to, bool (*is_cancelled)(void));
