/* Finds the folders whose owners have gone. A process holds an exclusive flock on a folder for as long as it uses it,
 * and its cleaner removes the folder afterwards. A sweep is for when the cleaner was killed too, or the machine
 * restarted. Any number of processes may sweep at once. */
#pragma once

#include <stdbool.h>

struct sweep {
    /* Whether a name is of the kind that is looked for. */
    bool (*matches)(void *context, const char *name);
    /* Gets each folder that nobody holds, open and under a shared lock. NULL removes it. */
    void (*abandoned)(void *context, int parent, const char *name, int folder);
    void *context;
    bool own_only; /* passes over other users' folders */

    /* A folder is made before it can be locked. Either of these leaves a new one alone, lock and all. */
    bool spares_empty;  /* for owners that put nothing in before they have the lock */
    const char *marker; /* or NULL: a name that the owner makes in it under the lock */

    bool (*should_stop)(void); /* or NULL: asked now and then, in a long listing */
};

/* Looks at the folders directly in `path`, and follows no link. */
void sweep_folders(int dir, const char *path, const struct sweep *sweep);
