/* Mounts a snapshot's layers beneath the folders of a sandbox that starts from it. As in root_mounts.h, this runs in
 * the builder: it allocates nothing, and fails with -1 and errno. All that it sets up lies in the tmpfs, out of the
 * sandbox's sight, and is unmounted with the old root. */
#pragma once

#include "plan/view.h"
#include "providers/native/tmpfs.h"
#include "store/snapshot/snapshot.h"

struct layer_mounts {
    const struct snapshot *snapshot; /* NULL for a sandbox that starts from none */
    int tree;                        /* a detached mount of the folder of all layers, or -1 */
};

/* After the tmpfs is mounted. */
int layer_mounts_attach(const struct layer_mounts *layers, const struct tmpfs *tmpfs);

/* Returns a detached overlay of the layers for `path` inside, on top of `own_lowers`, which is a list with colons or
 * NULL. Relative paths start from the working directory, which has to be on the tmpfs. */
int layer_mounts_overlay(const struct layer_mounts *layers, const struct tmpfs *tmpfs, const char *path,
                         const char *own_lowers, const char *upper, const char *work);
/* The same for a private folder, whose upper layer is where tmpfs_new_folder would have had the folder. */
int layer_mounts_private(const struct layer_mounts *layers, const struct tmpfs *tmpfs, const char *path, size_t number,
                         mode_t mode);
/* The same for a staged folder. `stage_layer` is a detached mount. */
int layer_mounts_staged(const struct layer_mounts *layers, const struct tmpfs *tmpfs, const char *path,
                        int stage_layer);

/* A snapshot is hostile, and a link in it would lead the builder to the host's files. This makes the folders on the way
 * from `root` to the entry, and follows none. What is in the way of a mount is renamed. Returns 0 if a generated file
 * or link has to give way instead, and 1 if the entry can be made. */
int layer_mounts_make_way(int root, const struct entry *entry);
