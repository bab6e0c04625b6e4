/* Sends a plan's view as copies, for a sandbox that cannot see the host's files: one on another host, or one whose
 * provider has a table of transfer operations. Its changes come back through a stage (stage/stage.h).
 *
 *   before the start   transfer_check
 *   at the start       for each entry of the view, parents first: if transfer_has_tree, announce it and
 *                      transfer_send_tree; then make what transfer_read_only lists read-only
 *   at the end         end every process, then for each of the stage's roots: ask for its tree and stage_receive
 *
 * Grants to write outside the workspace can come back too. The caller then checks with transfer_check_copies, gives
 * transfer_send_tree what transfer_stage_of finds, and receives root 0 of each of the stages that transfer_stage_grants
 * made, which is at its `shown_at` in the sandbox.
 *
 * How a tree is announced and asked for is up to the caller. `stage` is the workspace's, and may be NULL. */
#pragma once

#include "protocol/file_api.h"
#include "workspace/stage/stage.h"

/* Refuses a view that copies cannot stand in for. `place` is for messages, such as "a virtual machine". */
int transfer_check(const struct plan *plan, const char *place, cordon_error *error);
/* The same, but grants to write outside the workspace are allowed. */
int transfer_check_copies(const struct plan *plan, const char *place, cordon_error *error);
/* Adds a stage to `grants` for each of those. `stage` is the workspace's. */
int transfer_stage_grants(const struct plan *plan, const struct stage *stage, struct stage **grants,
                          cordon_error *error);
/* The one of `grants` that the entry is, or else `stage`. */
const struct stage *transfer_stage_of(const struct stage *stage, const struct stage *grants, const struct entry *entry);
/* Whether the entry is a file or folder of the host's that does not arrive within an earlier one. */
bool transfer_has_tree(const struct plan *plan, const struct stage *stage, const struct entry *entry);
/* The number of the stage's root that the entry is, or -1. */
int transfer_root_number(const struct stage *stage, const struct entry *entry);
/* Sends it as a tree (protocol/tree.h), without what the plan hides. */
int transfer_send_tree(struct files_link *link, const struct plan *plan, const struct stage *stage,
                       const struct entry *entry, cordon_error *error);
/* Adds the paths in the sandbox that should be read-only. The commit is the wall that keeps writes from the host: this
 * only tells the command at once, as the other tiers do, that its write will not count. */
void transfer_read_only(const struct plan *plan, const struct stage *stage, struct strings *paths);
