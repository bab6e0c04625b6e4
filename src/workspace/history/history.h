/* Whether the user has had given contents at a path: in their own git history, in place, or as a hook in git's template
 * folder. One sandbox's keeper asks, for its broker, and so does a stage's commit.
 *
 * The repositories are the command's to write, so nothing in them is believed unless it follows, hash by hash, from a
 * ref that was noted while no sandbox could change it (tips.h, search.h). Whatever fails or cannot be told is "no". */
#pragma once

#include "workspace/step/origin.h"

struct history;

/* Touches no file. `origin` is borrowed; without a plan, its first root is the workspace. NULL when out of memory. */
struct history *history_open(const struct recording_origin *origin);

/* Before a step's first change to the refs of a folder that ref_paths.h names. `step` is only compared. -1 with errno
 * set if there is no such folder yet, or it could not be noted. */
int history_note_repository(struct history *history, const void *step, const struct root_file *git_folder);
/* The same for whatever folders a change at `file` concerns, as part of a step that ends with history_close. */
void history_note_change(struct history *history, const struct root_file *file);
/* After that change, for the folders that were not there before it. */
void history_note_change_made(struct history *history, const struct root_file *file);
/* The step can change nothing more. */
void history_end_step(struct history *history, const void *step);

/* In these two, `mode` is a regular file's or a link's. */

/* A guarded file that is in place is about to be replaced or removed, and may come back in any later run. */
void history_note_version(struct history *history, const struct root_file *file, mode_t mode, int contents);
bool history_has(struct history *history, const struct root_file *file, mode_t mode, int contents);

/* Ends every step. Accepts NULL. */
void history_close(struct history *history);
