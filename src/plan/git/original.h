/* Reads one of the user's git files in order to copy it, if it may go into the sandbox. */
#pragma once

#include "plan/git/home_files.h"

/* Appends the file that `path` led to. Otherwise returns false, with a notice where the user could change that.
 * `trusted` says that no sandbox could have written the setting that names it. */
bool git_original_read(const struct git_files *files, bool trusted, const char *path, const struct resolution *found,
                       bool is_config, struct buffer *text);
/* Tells the user that a file stays hidden. `cause` follows the word "since". */
void git_original_note_hidden(struct planner *planner, const char *path, const char *cause);
