/* Looks for a file's contents in the history of each repository that could have checked it out: those around it, and
 * the workspace's own, of which they may be clones. */
#pragma once

#include "workspace/history/search.h"
#include "workspace/step/origin.h"

/* What one look-up leaves for the next. Zeroed is empty. */
struct lookup_cache {
    struct id_set answers;       /* of the searches so far */
    struct object_id repository; /* the key of the one that `hint` is for */
    struct search_hint hint;
};

struct lookup {
    const struct recording_origin *origin;
    int history_folder;
    const char *path; /* absolute, on the host */
    mode_t mode;
    const struct buffer *contents;
    uint64_t deadline_ms;
};

bool lookup_in_repositories(const struct lookup *lookup, struct lookup_cache *cache);
void lookup_clear_cache(struct lookup_cache *cache);
