/* Walks a repository's commits from the user's tips, for one that has given contents at a path.
 *
 * Beneath a tip that the user had before any sandbox's, every commit counts. A later one may rest on a sandbox's
 * commits and inherit their files. So the walk from it stops at the tips that sandboxes had made by then, and a commit
 * counts only for what none of its parents had. */
#pragma once

#include "workspace/history/objects.h"

/* Where a search succeeded. Zeroed is nowhere. */
struct search_hint {
    struct object_id commit;
    uint32_t barrier;
};

struct search_query {
    const struct id_set *tips; /* from tips.h */
    const char *path;          /* from the top of the work tree; it may lead into a submodule */
    mode_t mode;
    const struct id_set *blobs; /* any of these will do */
};

/* `hint` is tried first, and is replaced on success. It must come from the same repository. */
bool search_history(struct objects *objects, const struct search_query *query, struct search_hint *hint);
