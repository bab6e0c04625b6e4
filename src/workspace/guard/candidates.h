/* Gathers the files that are guarded once a pending change is made, and then keeps those that were not so before. Those
 * that return an int return -1 with errno set, which is E2BIG past a limit. */
#pragma once

#include "workspace/guard/classify.h"

struct candidate {
    char *now, *then; /* its paths */
    char *target;     /* where it will lead, for a ".git" that is moved; or NULL */
    mode_t type;
    struct finding finding;
};

struct candidates {
    struct guard *guard;
    struct guard_preview *preview;
    struct candidate *items;
    size_t count;
    size_t budget;          /* of entries */
    struct strings folders; /* that are still to be listed */
    bool descends;
};

struct candidates candidates_begin(struct guard *guard, struct guard_preview *preview);
void candidates_free(struct candidates *candidates);

/* These take paths as they will be, and need the change to be pending. */
int candidates_add(struct candidates *candidates, const char *folder, const char *name);
int candidates_add_children(struct candidates *candidates, const char *folder);
int candidates_add_tree(struct candidates *candidates, const char *folder);

/* Fills the preview, once the change is pending no more. */
int candidates_report(const struct candidates *candidates, const struct guard_change *change);
