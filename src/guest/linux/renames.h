/* Every rename waits while the guest looks at it, and a folder that an overlay would refuse to rename is first rebuilt
 * (guest/folder_rebuild.h). The command's own call then goes ahead, under the command's own rights.
 *
 * This is a convenience and no wall: whatever fails here, the rename simply meets the kernel's answer. */
#pragma once

#include "os/loop.h"

/* Before the first command. */
int renames_register(struct loop *loop, cordon_error *error);
