/* Which step a user means, and what is said of one in a list. */
#pragma once

#include "base/json.h"
#include "workspace/step/listing.h"

enum step_wanted {
    WANT_CHANGES,  /* it changed or held something */
    WANT_HELD,     /* it holds files still */
    WANT_IN_FORCE, /* it changed something, is no undo, and has not been undone */
};

/* Members that are NULL or 0 do not narrow the choice. */
struct step_filter {
    const char *workspace, *sandbox;
    int64_t before_us;
    enum step_wanted wanted;
};

/* Settles undos that were killed and removes the steps that have expired, and then lists the rest. */
int step_choice_load(struct step_listing *listing, struct strings *notices, cordon_error *error);
/* The workspace that has steps and holds a folder, which is the current one for NULL. */
int step_choice_find_workspace(const struct step_listing *listing, const char *folder, char out[PATH_MAX],
                               cordon_error *error);
/* The newest that passes, or NULL. */
const struct listing_entry *step_choice_next(const struct step_listing *listing, const struct step_filter *filter);

/* How many steps have an id that starts with `prefix`, and one of them. */
size_t step_choice_match(const struct step_listing *listing, const char *prefix, const struct listing_entry **entry);
/* As cordon_step_find. NULL on failure. */
const struct listing_entry *step_choice_find(const struct step_listing *listing, const char *id_or_name,
                                             const char *folder, enum step_wanted wanted, cordon_error *error);

/* Adds "kind", "command", "sandbox" and "target". */
void step_choice_add_origin(json_t *report, const struct step *step);
/* An entry of cordon_steps. NULL on failure. */
json_t *step_choice_describe(const struct step_listing *listing, const struct listing_entry *entry,
                             cordon_error *error);
