/* Builds a private root. "/" and each of the system's folders is an overlay:
 *
 *   upper    what commands write, in the sandbox's one tmpfs
 *   layers   those of the snapshot that the sandbox starts from, if any
 *   seed     the mount points, the generated files and the plan's seeds. Being a lower layer, it is made before
 *            anything that a command may have written is in sight.
 *   host     the host's folder, or its copy; "/" has none
 *
 * For a file to be copied up, its owner must be one of the sandbox's ids. So root's sandbox sees the host's folders
 * through an id-mapped mount, which would give it root's files to read. A second overlay therefore stands in between.
 * The kernel makes every access to an overlay's layers as whoever mounted it, and this one is mounted as the spare id
 * with no right to any file. It shows what any of root's sandboxes can read, whoever asks. A copy holds no more than
 * that to begin with.
 *
 * All of this runs in the builder: it allocates nothing, and fails with -1 and errno. */
#pragma once

#include "plan/plan.h"
#include "providers/native/layer_mounts.h"

/* In the tmpfs. The number is that of the entry, and for "/" the count of all. */
#define PRIVATE_ROOT_UPPER "upper"

struct private_root_mounts {
    const struct plan *plan;
    const struct tmpfs *tmpfs;
    int copy; /* borrowed: the copy of the host's folders, or -1 */
    int seed;
    const struct layer_mounts *layers;
};

/* A detached, read-only mount of the host's layer for an entry that is `copy_on_write`. May run in the keeper too. */
int private_root_mounts_clone(const struct private_root_mounts *mounts, const struct entry *entry);

/* Whether the entry lies directly in the private root, so that the seed has its mount point, link or file. */
bool private_root_mounts_hold(const struct view *view, const struct entry *entry);
/* Makes the seed, and returns a detached mount for "/". The caller closes `seed`. */
int private_root_mounts_begin(struct private_root_mounts *mounts);
/* Returns a detached mount for an entry that is `copy_on_write`. `host` is from private_root_mounts_clone. */
int private_root_mounts_overlay(const struct private_root_mounts *mounts, const struct entry *entry, int host);

/* What the builder makes from now on is the default account's if the entry is in one of its folders, else root's. */
int private_root_mounts_act_for(const struct private_root_mounts *mounts, const struct entry *entry);
