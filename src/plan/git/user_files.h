/* Guards what the user's global and system git config consist of or name, where a sandbox could write it: as when the
 * workspace holds the user's dot-files. It all becomes rules of the plan. */
#pragma once

#include "plan/planner.h"

/* One of the files that git reads by itself, whether it exists or not. */
void git_user_files_note_config(struct planner *planner, const struct resolution *found);
/* A setting of the file `from`, which is NULL for a variable's. Follows an include, whatever its condition. */
void git_user_files_note_setting(struct planner *planner, const char *from, const char *key, const char *value);
/* Both, for a file that nothing else reads. */
void git_user_files_read_config(struct planner *planner, const char *path);
