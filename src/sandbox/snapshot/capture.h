/* Takes a snapshot of a sandbox, while the keeper's loop goes on:
 *
 *   freeze ─► a layer for each source ─► thaw ─► checksums, and the wait for the disk ─► publish
 *
 * Right after the freeze a provider may save its machine (machine_capture.h), or have the guest send the folders that
 * this host cannot see (guest_trees.h).
 *
 * The layers are the work of layer_capture.h. Whatever fails, the sandbox is thawed and nothing is left. */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "sandbox/snapshot/history.h"
#include "sandbox/snapshot/machine_capture.h"

struct snapshot_capture;

struct snapshot_capture_request {
    /* Taken. It is new, with what only the keeper's owner knows: its name, its labels and its directory. */
    struct snapshot *snapshot;
    const cordon_policy *stated; /* what the sandbox was created with */
    struct snapshot_history *history;
    /* Comes from the loop, once. Without a failure the snapshot is published. The capture may be freed here. */
    void (*done)(void *owner, const struct snapshot *snapshot, const cordon_error *failure);
    void *owner;
    struct checkpoint_part execs; /* for a provider that keeps processes */
    bool is_untouched;            /* nothing inside has run since the last snapshot was read */
};

struct snapshot_capture *snapshot_capture_start(struct keeper *keeper, const struct snapshot_capture_request *request,
                                                cordon_error *error);
/* Calls off one that is not done. A passing snapshot lasts until this. Accepts NULL. */
void snapshot_capture_free(struct snapshot_capture *capture);
