/* Where a host keeps its copies of a caller's files:
 *
 *   WORK/ID/              locked while a sandbox is being made from it, or uses it
 *   WORK/ID/LABEL/NAME    one tree, under the last name that it has on the caller's side
 *   WORK/ID/kept          the copies hold staged changes, and stay until the caller has them
 *   WORK/ID/expires       but for 7 days at most: a run's caller may have died with no record of them
 *
 * It is not in the state folder, which no sandbox may see. A cleaner removes it once both its maker and the
 * sandbox have ended, however they end; if the cleaner is killed too, the next folder's maker does. */
#pragma once

#include "base/error.h"
#include "store/sandbox_id.h"

#include <limits.h>

struct work_tree {
    char *path; /* the caller's */
    char *copy;
    bool writable;
};

struct work_folder {
    char id[SANDBOX_ID_SIZE];
    char path[PATH_MAX];
    struct work_tree *trees; /* parents first */
    size_t count;
};

/* `work_dir` is WORK as the caller's config has it, and "" for the usual place. */
int work_folder_path(const char *work_dir, const char *id, char out[PATH_MAX], cordon_error *error);
/* Forks the cleaner, so the process must have one thread. */
int work_folder_make(struct work_folder *work, const char *work_dir, const char *id, cordon_error *error);
/* Returns the folder in which the tree is to arrive. */
int work_folder_add_tree(struct work_folder *work, const char *label, const char *path, bool writable,
                         cordon_error *error);
/* Where a path of the caller's is in the copies; false if it is in none. */
bool work_folder_translate(const struct work_folder *work, const char *path, char out[PATH_MAX]);
int work_folder_keep(const struct work_folder *work, bool expires, cordon_error *error);
void work_folder_release(const struct work_folder *work);
void work_folder_free(struct work_folder *work);

/* Whether Cordon made it, since work_dir can name any place. */
bool work_folder_is_ours(const char *folder);
bool work_folder_is_held(const char *folder);
bool work_folder_is_kept(const char *folder);
int work_folder_remove(const char *folder, cordon_error *error);
