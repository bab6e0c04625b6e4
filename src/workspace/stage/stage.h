/* A stage takes a sandbox's writes to the workspace, and keeps them until its owner commits or discards them.
 *
 *   stages/ID/stage      what is staged, and how; locked while a sandbox uses it
 *   stages/ID/N/tree     for root N: an overlay's upper layer, or a whole copy
 *   stages/ID/manifest   for a copy: what the host had
 *   stages/ID/origins    for an overlay: what the host had at the names that were written
 *   stages/ID/changes    written once the sandbox has ended, so that later steps never walk a tree
 *   stages/pending/      stages being made, and the journals of commits: all that a crash can leave half done
 *
 * Everything in a tree is untrusted. It is reached by descriptor, one name at a time, and never run.
 *
 * Two processes use a stage, both as the user and outside the sandbox, and they meet only through its folder's locks.
 * The keeper makes it, and lists its changes when the sandbox ends: this header is for that, and nothing in it walks
 * the workspace or waits for the disk at the start, unless the workspace is copied. A later command shows, commits or
 * discards it: review.h is for that. */
#pragma once

#include "workspace/stage/checksum.h"
#include "workspace/stage/copy_layer.h"
#include "workspace/stage/folder.h"
#include "workspace/stage/origins.h"
#include "workspace/stage/overlay_layer.h"
#include "workspace/stage/plan_view.h"
#include "workspace/stage/receive.h"
#include "workspace/stage/sweep.h"

/* Takes the staged folders' protections out of the plan's view, since the commit enforces them in full. `id` may be
 * empty, for a new one. */
struct stage *stage_create(struct plan *plan, const char *id, cordon_error *error);
/* Once it has its folder. What the host changes from now on may be a conflict. */
void stage_note_creation(struct stage *stage);
/* Makes the layer, in place of any earlier one, and points the plan's view at it. */
int stage_make_layers(struct stage *stage, struct plan *plan, enum stage_kind kind, cordon_error *error);
/* The sandbox is about to run commands: from here on the stage is kept. A grant's gets its record here. */
int stage_establish(struct stage *stage, const struct plan *plan, const char *tier, const char *provider,
                    cordon_error *error);
/* Once nothing in the sandbox is alive. Lists the changes, or removes a stage that was never established. Accepts
 * NULL. */
void stage_close(struct stage *stage);
