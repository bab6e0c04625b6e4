/* The copy of the host's system folders that a private root stands on, where they cannot be id-mapped:
 *
 *   root/tree-1/           the folders, which belong to the sandboxes' root (os/id_ranges.h); the number is the
 * format's root/tree-1/left-out   the paths that were not copied, one on each line root/unused-XXXX/      one that is
 * being made, or an earlier one; removed once no sandbox holds a lock on it
 *
 * It has only what a sandbox of this caller's could read of the host's, less the credential stores. */
#pragma once

#include "base/list.h"

/* Makes it anew. Sandboxes that use the old one keep that. */
int root_copy_make(const struct strings *left_out, cordon_error *error);
int root_copy_remove(cordon_error *error);

/* The job's descriptors. Its arguments are "empty", or "fill" and the paths
 * to leave out. */
enum { ROOT_COPY_NAMESPACE_FD = 3, ROOT_COPY_FOLDER_FD };
