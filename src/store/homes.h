/* The private homes that --keep-home keeps, in the state folder:
 *
 *   homes/locks          a byte for each home, locked while it is in use. The kernel lets go of it at a kill
 *   homes/ID/home.json   the format's version, the name and the workspace
 *   homes/ID/files/      the home itself. A command has written all of it, so it is hostile
 *   homes/ID/caches/     what commands have added to the host's caches, likewise
 *   homes/ID/run         what the last run has yet to undo (sandbox/home/run_log.h), and by its time the last use */
#pragma once

#include "base/json.h"

#include <limits.h>

#define HOME_FILES "files"
#define HOME_CACHES "caches"
#define HOME_RUN_LOG "run"

enum { HOME_ID_SIZE = 17 };

/* One that is open is locked. */
struct home {
    char id[HOME_ID_SIZE];
    char path[PATH_MAX]; /* with no link on the way */
    int lock, folder;
    bool is_new;
};

#define NO_HOME ((struct home){ .lock = -1, .folder = -1 })

/* `workspace` is NULL for the sandboxes that have an empty one. */
void home_id(const char *name, const char *workspace, char out[HOME_ID_SIZE]);

/* Makes the home if need be. CORDON_ERROR_CONFLICT if it is in use. Call home_close either way. */
int home_open(struct home *home, const char *name, const char *workspace, cordon_error *error);
void home_close(struct home *home);

/* CORDON_ERROR_NOT_FOUND for none, or for what is no id; CORDON_ERROR_CONFLICT if it is in use. */
int home_remove(const char *id, cordon_error *error);
/* An array with the most recently used first. It walks each home for its size. */
json_t *home_list(cordon_error *error);
