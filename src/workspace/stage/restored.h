/* The stage of a sandbox that starts from a snapshot. Its overlay lies on the snapshot's picture of the host's folder,
 * and between the two may lie what the snapshot's sandbox had staged. The stage keeps those layers, and describes them
 * as a snapshot would. Only a diff or a commit merges the staged ones into its tree, so that a fork and its end cost
 * nothing that grows with them. */
#pragma once

#include "store/snapshot/snapshot.h"
#include "workspace/stage/handle.h"

/* For a snapshot that is being made of the stage's sandbox: see origins.h. -1 with errno set. */
int stage_save_origins(const struct stage *stage, const struct snapshot *snapshot);

/* Once the stage has its folder. What the host has changed since the snapshot is then a conflict. */
int stage_restore(struct stage *stage, const struct snapshot *snapshot, cordon_error *error);
bool stage_is_restored(const struct stage *stage);
/* At the sandbox's end, in place of listing the changes. False if there is nothing to merge, and so to put off. */
bool stage_put_off_merge(const struct stage *stage);

/* The folders as the snapshot has them, by root. */
struct stage_picture;

/* Before a scan: points the stage's roots at trees with all that is staged. `*picture` stays NULL for a stage that is
 * from no snapshot. `idle` is as for stage_changes. */
int stage_picture_open(struct stage *stage, bool idle, struct stage_picture **picture, cordon_error *error);
void stage_picture_close(struct stage_picture **picture);
/* Whether the host has since removed or replaced what the sandbox was shown at the change's path. */
enum conflict stage_picture_conflict(const struct stage_picture *picture, const struct change *change);
/* Whether the sandbox was shown an empty, closed file in place of the contents that the host has there. */
bool stage_picture_has_placeholder(const struct stage_picture *picture, const struct change *change);
