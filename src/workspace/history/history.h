/* Whether the user's own git history has had given contents at a path. One sandbox's keeper asks, for its broker. The
 * repositories are the command's to write, so nothing in them is believed unless it follows from what was noted before
 * the command could change it. */
#pragma once

#include "workspace/undo/recording.h"

struct history;

/* Touches no file. `origin` is borrowed. NULL when out of memory. */
struct history *history_open(const struct recording_origin *origin);
/* Before a step's first change in the git folder. */
void history_note_repository(struct history *history, const struct root_file *git_folder);
/* `mode` is a regular file's or a link's. */
bool history_has(struct history *history, const struct root_file *file, mode_t mode, int contents);
/* A step that changed something has ended. */
void history_end_step(struct history *history);
/* Accepts NULL. */
void history_close(struct history *history);
