/* An overlay that is mounted without privilege refuses, with EXDEV, to rename a folder of the lower layer. It does
 * rename one that was made in the upper layer. So every rename waits while the guest looks at it, and such a folder is
 * first rebuilt in its place, entry by entry. The command's own call then goes ahead, under the command's own rights.
 *
 * This is a convenience and no wall: whatever fails here, the rename simply meets the kernel's answer. */
#pragma once

#include "os/loop.h"

/* Before the first command. */
int renames_watch(struct loop *loop, cordon_error *error);
/* Rebuilds the folder if it cannot be renamed as it is. Returns -1, with everything put back, if that fails. */
int folder_make_movable(int dir, const char *name);
