/* The overlays behind the view's caches, as the keeper lays them out for the builder (cache_mounts.h).
 *
 * An overlay whose upper layer is on a disk takes a tenth of a launch to mount, so the caches share one. Its lower
 * layers are the folders that hold them, such as ~/.cache and ~/.cargo. It is never attached in the sandbox, which gets
 * only a bind of each cache from it. A cache whose name another of those folders has too, or whose folder cannot be a
 * layer, gets an overlay of its own. On top of the lower layers lies one of whiteouts, for what is left out. */
#pragma once

#include "providers/provider.h"

enum { CACHE_MAX_OVERLAYS = 64, CACHE_LAYER_NAME_SIZE = 17 };

struct cache_lower {
    char *path; /* the host's */
    size_t overlay;
    int tree; /* a detached mount of it, or -1 */
};

struct cache_overlay {
    char name[CACHE_LAYER_NAME_SIZE]; /* of the folder that holds its upper layer */
    struct strings omitted;           /* from its top */
};

struct cache_bind {
    size_t entry, overlay;
    const char *path; /* from the overlay's top; within the entry's source */
};

/* Zeroed, but for `layers_tree`, is none. */
struct cache_overlays {
    const struct view *view;
    struct cache_lower *lowers;
    struct cache_overlay *overlays;
    struct cache_bind *binds;
    size_t lower_count, overlay_count, bind_count;
    const char *layers; /* the host's folder for upper layers that are kept; NULL to have them in memory */
    int layers_tree;    /* a detached mount of it, or -1 */
};

/* Call cache_overlays_free either way. */
int cache_overlays_prepare(struct cache_overlays *caches, const struct instance *instance, cordon_error *error);
void cache_overlays_free(struct cache_overlays *caches);
