/* What a keeper remembers of its sandbox's last snapshot, so that the next one stores only what has changed since. It
 * holds no lock on one that the user has taken: removing that frees its space, and the next one then starts from the
 * layers that are left. A fork's layers it keeps, or each try that is thrown away would have all copied again. */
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
    struct snapshot *kept; /* has nothing but those locks; or NULL */
    json_t *own_files;     /* see store/snapshot/own_files.h; or NULL */
};

/* Or NULL. */
const struct remembered_part *snapshot_history_find(const struct snapshot_history *history, const char *path,
                                                    enum part_kind kind);
/* Takes `stamps`. Running out of memory only costs the next snapshot time. */
void snapshot_history_add(struct snapshot_history *history, const struct snapshot_part *part, int stamps);
/* The same goes for a failure here. */
void snapshot_history_keep_layers(struct snapshot_history *history, const struct snapshot *snapshot);
void snapshot_history_free(struct snapshot_history *history);
