/* Where a host keeps its copies of a caller's files:
 *
 *   WORK/ID/              locked while a sandbox is being made from it, or uses it
 *   WORK/ID/LABEL/NAME    one tree, under the last name that it has on the caller's side
 *   WORK/ID/kept          the copies hold staged changes, and stay until the caller has them
 *   WORK/ID/expires       but for 7 days at most: a run's caller may have died with no record of them
 *
 * It is not in the state folder, which no sandbox may see. A warden process removes it once both its maker and the
 * sandbox have ended, however they end; if the warden is killed too, the next berth's maker does. */
#pragma once

#include "base/error.h"
#include "store/state.h"

#include <limits.h>

struct berth_tree {
    char *path; /* the caller's */
    char *copy;
    bool writable;
};

struct berth {
    char id[SANDBOX_ID_SIZE];
    char folder[PATH_MAX];
    struct berth_tree *trees; /* parents first */
    size_t count;
};

/* `work_dir` is the caller's word for WORK, and "" for the usual place. */
int berth_place(const char *work_dir, const char *id, char out[PATH_MAX], cordon_error *error);
/* Forks the warden, so the process must have one thread. */
int berth_make(struct berth *berth, const char *work_dir, const char *id, cordon_error *error);
/* Returns the folder in which the tree is to arrive. */
int berth_add_tree(struct berth *berth, const char *label, const char *path, bool writable, cordon_error *error);
/* Where a path of the caller's is in the copies; false if it is in none. */
bool berth_translate(const struct berth *berth, const char *path, char out[PATH_MAX]);
int berth_keep(const struct berth *berth, bool expires, cordon_error *error);
void berth_unkeep(const struct berth *berth);
void berth_free(struct berth *berth);

bool berth_is_held(const char *folder);
bool berth_is_kept(const char *folder);
int berth_remove(const char *folder, cordon_error *error);
