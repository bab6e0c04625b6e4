/* Gathers the files that are guarded once a pending change is made, and then keeps those that were not so before. Those
 * that return an int return -1 with errno set, which is E2BIG past a limit. */
#pragma once

#include "workspace/guard/classify.h"

struct newcomer {
    char *now, *then; /* its paths */
    char *target;     /* where it will lead, for a ".git" that is moved; or NULL */
    mode_t type;
    struct finding finding;
};

struct newcomers {
    struct guard *guard;
    struct guard_preview *preview;
    struct newcomer *items;
    size_t count;
    size_t budget;          /* of entries */
    struct strings folders; /* that are still to be listed */
    bool descends;
};

struct newcomers newcomers_begin(struct guard *guard, struct guard_preview *preview);
void newcomers_free(struct newcomers *newcomers);

/* These take paths as they will be, and need the change to be pending. */
int newcomers_add(struct newcomers *newcomers, const char *folder, const char *name);
int newcomers_add_children(struct newcomers *newcomers, const char *folder);
int newcomers_add_tree(struct newcomers *newcomers, const char *folder);

/* Fills the preview, once the change is pending no more. */
int newcomers_report(const struct newcomers *newcomers, const struct guard_change *change);
