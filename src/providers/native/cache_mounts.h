/* Mounts what cache_overlays.h has laid out. As in root_mounts.h, this runs in the builder: it allocates nothing, and
 * fails with -1 and errno. */
#pragma once

#include "providers/native/cache_overlays.h"
#include "providers/native/root_mounts.h"

/* Clones the layers that are not open yet. A caller who is root does this outside, and id-maps them. */
int cache_mounts_open(struct cache_overlays *caches);
/* Gives each cache's entry its tree in `root`. All else is mounted in the tmpfs, and so goes with the old root. */
int cache_mounts_make(const struct cache_overlays *caches, struct root_mounts *root);
