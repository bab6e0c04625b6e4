/* The steps that are kept, newest first, and the notes of commands whose changes were not recorded. */
#pragma once

#include "workspace/step/step.h"

struct listing_entry {
    char id[STEP_ID_SIZE], sandbox[SANDBOX_ID_SIZE], target[STEP_ID_SIZE];
    enum step_kind kind;
    int64_t began_us;
    struct step_summary summary;
    char *workspace;
    bool is_undone; /* as a whole, by an undo that is not undone itself */
};

struct step_listing {
    int steps; /* their folder */
    struct listing_entry *entries;
    size_t count;
    /* The newest step of another format version, whose workspace is not known; or "". */
    char foreign_id[STEP_ID_SIZE];
    int64_t foreign_us;
};

#define NO_STEP_LISTING ((struct step_listing){ .steps = -1 })
#define AUTO_STEP_LISTING __attribute__((cleanup(step_listing_free))) struct step_listing

/* Makes no folder. With `only_holding` it passes quickly over the steps that hold no files. */
int step_listing_load(struct step_listing *listing, bool only_holding, cordon_error *error);
void step_listing_free(struct step_listing *listing);

/* The innermost workspace around an absolute path that has steps, or NULL. */
const char *step_listing_find_workspace(const struct step_listing *listing, const char *path);

/* Notes that something may be changing the workspace unrecorded, so that an older step is not taken for the last
 * change. It does nothing where no step was ever kept. */
void step_listing_note_unrecorded(const char *workspace);
/* The time of the last such note, or 0. */
int64_t step_listing_unrecorded_us(const struct step_listing *listing, const char *workspace);
