/* Under --nested a command may make a user namespace, and has every capability there. None of them reaches what the
 * sandbox's own namespaces hold, and the mounts that it inherits are locked. Two uses would reach further, and so the
 * guest sees them first:
 *
 * - A new file system. One of cgroups would open the sandbox's limits and the user's other processes, and an overlay
 *   would copy files with the kernel's own hands. See new_mounts.h.
 * - A file capability, which would be the host's own on an id-mapped mount. */
#pragma once

#include "os/loop.h"

/* Before the first command. */
int nested_register(struct loop *loop, cordon_error *error);
