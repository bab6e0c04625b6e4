/* What a stage's owner can do with it. Each of these needs a stage that is open, with its roots found. */
#pragma once

#include "base/json.h"
#include "workspace/stage/changes.h"

#define STAGE_CHANGES "changes"

/* The changes as they were when the sandbox ended; noted now, as unsealed, if its keeper could not. For a stage that is
 * not `idle`, as they are at this moment. */
int stage_changes(struct stage *stage, bool idle, struct changes *changes, cordon_error *error);
/* Stores the changes that were just found in an idle stage. */
void stage_seal(const struct stage *stage, struct changes *changes);
/* Whether the stage's side is as a power cut leaves a file: gone, empty, or with zeros at either end. */
bool change_looks_lost(const struct stage *stage, const struct change *change);
/* Sets them against the host as it is now: drops any that it already has, and finds the holds and conflicts. */
int changes_review(const struct stage *stage, struct changes *changes, cordon_error *error);
/* The steps of a review that decide what is never committed. */
int changes_hold(const struct stage *stage, struct changes *changes, cordon_error *error);
int changes_hold_moves(const struct stage *stage, struct changes *changes, cordon_error *error);
bool change_is_protected(const struct stage *stage, const struct change *change);
/* Whether dropping what is held back, once the rest is committed, might lose the last copy of somebody's work. */
bool changes_hold_only_copies(const struct changes *changes);
/* A loose object or a pack, whose name stands for its contents. */
bool is_git_object(const struct change *change);

enum commit_outcome {
    COMMIT_ALL,          /* the stage has been removed */
    COMMIT_PART,         /* it keeps what was not selected */
    COMMIT_ALL_BUT_HELD, /* it keeps what was held back, and `error` tells the user why and where */
};

/* Reviews the changes, commits those at or beneath `paths` (NULL for all), and marks them. Returns the outcome. */
int stage_commit(struct stage *stage, struct changes *changes, const char *const *paths, bool force,
                 cordon_error *error);

/* Reports. "changes" lists the marked ones alone where `marked_only`. */
json_t *stage_report(const struct stage *stage, const struct changes *changes, bool marked_only);
int changes_digest(const struct stage *stage, const struct changes *changes, char out[STAGE_DIGEST_SIZE],
                   cordon_error *error);
/* Writes the diff, as enum cordon_diff_flag says. The stage is unlocked before the first write, which may block. */
int stage_diff(const struct stage *stage, const struct changes *changes, unsigned flags, int fd, cordon_error *error);
