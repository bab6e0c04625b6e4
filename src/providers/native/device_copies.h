/* Root's sandbox runs as a spare user, to whom a granted node such as a GPU's (0660 root:render) is closed, and /dev
 * cannot be id-mapped. So it gets a node of its own for the same device, on a file system that nobody else can reach.
 */
#pragma once

#include "providers/native/host_identity.h"

/* Before root_mounts_open_sources. Where a copy cannot be made, the host's own node is bound, as closed as it is. */
void device_copies_make(const struct host_identity *identity, struct root_mounts *root);
