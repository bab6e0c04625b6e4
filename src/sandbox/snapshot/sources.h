/* The folders that a snapshot of a sandbox reads: the provider's own, the kept home, the stages, and each folder of the
 * host's that the sandbox can write. */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "workspace/snapshot/layer_task.h"

struct snapshot_source {
    enum part_kind kind;
    int folder;
    struct layer_task task; /* but for its layers */
};

struct snapshot_sources {
    struct snapshot_source *items;
    size_t count;
    struct written_trees trees;
};

#define NO_SNAPSHOT_SOURCES ((struct snapshot_sources){ .trees.user_namespace = -1 })

/* Also gives the snapshot the parts that need no reading. */
int snapshot_sources_find(struct keeper *keeper, struct snapshot *snapshot, struct snapshot_sources *sources,
                          cordon_error *error);
void snapshot_sources_free(struct snapshot_sources *sources);
