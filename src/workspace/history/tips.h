/* Whose each tip of a repository is. A tip is an id that a ref has named, and belongs for good to whoever could change
 * the refs when it was first seen.
 *
 * Before a sandbox changes a ref, the repository's file is marked unsettled, and the sandbox's keeper locks it. It is
 * settled again by the first look that finds no such lock and has seen all the refs. So after a kill, whatever is new
 * counts as the sandbox's. The file is named for the git folder's inode, and so follows it through renames. */
#pragma once

#include "workspace/history/object_id.h"

/* The value of each entry in a set of tips. They are stored. */
enum tip_owner { TIP_OF_SANDBOX, TIP_OF_USER };

/* In each of these, `folder` is from history_folder_open. */

/* What tells a git folder from every other. False on failure. */
bool tips_key(int git_folder, struct object_id *key);
/* Brings the file up to date, and fills a zeroed set with its tips, the oldest first. On failure it stays empty. */
void tips_update(int folder, int git_folder, struct id_set *tips);
/* Before a sandbox's change, unless `is_late`: then what is new is the sandbox's already. Returns the lock's
 * descriptor, or -1. */
int tips_begin_changes(int folder, int git_folder, bool is_late);
/* Closes `lock`. */
void tips_end_changes(int folder, int git_folder, int lock);
