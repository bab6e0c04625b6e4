/* Where profiles are found: in the user's config folder, then the system's, then built in. Never in the workspace. */
#pragma once

#include "policy/profile.h"

enum { CATALOGUE_MAX_FILES = 512 }; /* in one folder */

enum catalogue_place { CATALOGUE_USER, CATALOGUE_SYSTEM, CATALOGUE_BUILT_IN };

struct catalogue_entry {
    enum catalogue_place place;
    char *path;              /* NULL for a built-in one */
    char *id;                /* for a broken file, the id that it states, else the one that its name suggests */
    struct profile *profile; /* NULL for a broken file */
    char *problem;           /* what is wrong with it */
};

/* In the order of the places, and of the files' names within each. */
struct catalogue {
    struct catalogue_entry *entries;
    size_t count;
};

/* Call catalogue_free either way. */
int catalogue_load(struct catalogue *catalogue, cordon_error *error);
void catalogue_free(struct catalogue *catalogue);

/* `reference` is NAME or NAME@VERSION, where "1" also matches "1.2". Of the first place that has a match, the highest
 * version is taken. A broken file that may be the one meant is an error, never a reason to take another. */
int catalogue_choose(const struct catalogue *catalogue, const char *reference, struct catalogue_entry **entry,
                     cordon_error *error);
/* The same in one step. The profile is the caller's. */
int profile_find(const char *reference, struct profile **profile, cordon_error *error);

/* The files under profiles/, embedded by the build. NULL after the last. */
extern const char *const built_in_profiles[];

/* The file of the built-in profile with this id, which is its first line; or NULL. */
const char *catalogue_built_in_text(const char *id);
