/* What a keeper remembers of its sandbox's last snapshot, so that the next one stores only what has changed since. It
 * holds no lock: removing that snapshot frees its space, and the next one then starts from the layers that are left. */
#pragma once

#include "store/snapshot/snapshot.h"

struct remembered_part {
    struct snapshot_part part;
    int stamps; /* see workspace/snapshot/stamps.h */
};

/* Zeroed is empty. */
struct snapshot_history {
    struct remembered_part *parts;
    size_t count;
    json_t *own_files; /* see store/snapshot/own_files.h; or NULL */
};

/* Or NULL. */
const struct remembered_part *snapshot_history_find(const struct snapshot_history *history, const char *path,
                                                    enum part_kind kind);
/* Takes `stamps`. Running out of memory only costs the next snapshot time. */
void snapshot_history_add(struct snapshot_history *history, const struct snapshot_part *part, int stamps);
void snapshot_history_free(struct snapshot_history *history);
