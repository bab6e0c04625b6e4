/* Showing and undoing what a step changed.
 *
 *   replay.h    the log becomes a small tree: what each name that the step touched held at first, and at last
 *   review.h    that is compared with what the host has now, which finds the conflicts
 *   selection.h the user's paths pick what is undone, with all that has to go with it
 *   restore.h   what was there at first is built beside its place, and renamed in
 *
 * An undo is recorded as a step of its own, by the same log, which is written ahead of each change (writer.h). So it
 * can be undone, and that is also how one that fails or is killed half-way is taken back.
 *
 * The caller has the step open with a shared lock. `paths` are absolute and clean, and end with NULL; NULL itself is
 * everything. A report is {schema_version, id, workspace, created_at, changes, not_undone, notice}: `changes` are as in
 * a stage's report, told as the step made them, with "moved_from" and "moved_to"; `not_undone` is [{path, reason}]. */
#pragma once

#include "base/json.h"
#include "workspace/step/step.h"

struct undo_counts {
    size_t added, modified, deleted;
};

/* Takes back every undo that was killed half-way, and removes its step. Call it with no step open, before choosing one.
 * Adds to `notices` what the user should be told. */
void undo_recover(struct strings *notices);

/* Call it as a step ends. Notes what git's index files list, which tells a later refresh from a change. */
void undo_note_indexes(struct step *step);

/* What the step changed, net of what cancels out. Returns 1, or 0 if that is nothing. */
int undo_count(struct step *step, struct undo_counts *counts, cordon_error *error);

/* Returns the report, and writes the patch to `fd` unless that is -1. `flags` are enum cordon_diff_flag. */
json_t *undo_diff(struct step *step, const char *const *paths, unsigned flags, int fd, cordon_error *error);

enum undo_flag {
    UNDO_FORCE = 1 << 0,   /* in spite of conflicts, and of what was not saved */
    UNDO_DRY_RUN = 1 << 1, /* it is refused as the undo would be */
};

/* Undoes all that is selected, or nothing. The report lists what was undone, and has the undo's own id in "step": null
 * for a dry run, and if all was already as at first. */
json_t *undo_step(struct step *step, const char *const *paths, unsigned flags, cordon_error *error);

/* Puts held files in place, all or none, as a new step of the kind STEP_COMMIT. `changes` is sorted, and has in `base`
 * what the host has; `roots` are the step's, with the trees that hold the files. */
int undo_commit_held(struct step *step, const struct change_root *roots, const struct changes *changes,
                     char new_id[STEP_ID_SIZE], cordon_error *error);
