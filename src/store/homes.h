/* The private homes that --keep-home keeps, in the state folder:
 *
 *   homes/locks             a byte for each home, locked while it is in use. The kernel lets go of it at a kill
 *   homes/ID/home.json      the format's version, the name and the workspace
 *   homes/ID/run            what the last run has yet to undo (sandbox/home/run_log.h), and by its time the last use
 *   homes/ID/open/files/    the home itself. Commands have written all of it, so it is hostile
 *   homes/ID/open/caches/   what they have added to the host's caches, likewise
 *
 * A command can learn that path, and leave a link to it in the workspace. The user who follows it must not end up in a
 * repository whose config nobody has judged. So between runs "open" has a name that no command has seen, and during
 * one it is closed to the user, where the provider no longer needs the path. */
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
    char path[PATH_MAX]; /* of `contents`, with no link on the way */
    int lock, folder;
    int contents; /* the folder "open" */
    bool is_new;
};

#define NO_HOME ((struct home){ .lock = -1, .folder = -1, .contents = -1 })

/* `workspace` is NULL for the sandboxes that have an empty one. */
void home_id(const char *name, const char *workspace, char out[HOME_ID_SIZE]);

/* Makes the home if need be. CORDON_ERROR_CONFLICT if it is in use. Call home_close either way. */
int home_open(struct home *home, const char *name, const char *workspace, cordon_error *error);
/* For when `path` has been mounted. Root can still follow it. -1 with errno set. */
int home_close_path(const struct home *home);
/* Once no command is left in it, gives it its name for between runs. One that `is_new` is removed instead. */
void home_put_away(const struct home *home);
void home_close(struct home *home);

/* CORDON_ERROR_NOT_FOUND for none, or for what is no id; CORDON_ERROR_CONFLICT if it is in use. */
int home_remove(const char *id, cordon_error *error);
/* An array with the most recently used first. It walks each home for its size. */
json_t *home_list(cordon_error *error);
