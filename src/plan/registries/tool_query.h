/* Asks an installed tool what Cordon keeps no list of: its default registry. The tool runs on the host, unconfined, so
 * it is taken only from where no sandbox is likely to have written, and it is told nothing of the workspace. */
#pragma once

#include "plan/registries/reader.h"

/* Whether the host's `path` is in a system folder or a dot-folder of the home, and in no project, virtual environment
 * or writable folder. */
bool tool_is_trusted(const struct planner *planner, const char *path);
/* The first trusted program of that name on PATH, with its links resolved. */
bool tool_find(const struct planner *planner, const char *name, char out[PATH_MAX]);
/* As reader_open, for the file `settings` in the folder two levels above that program. */
bool tool_open_settings(struct reader *reader, const char *name, const char *settings, struct settings_file *file);

/* Runs each trusted program named argv[0] in turn, those of the system first, until one prints `marker`. It runs in
 * "/", with `variables` and little else. Returns what follows the marker on its line, or NULL. */
const char *tool_ask(struct reader *reader, const char *const *argv, const char *const *variables, const char *marker);
/* For a tool that gave no answer: an error, or a notice if some other registry is allowed. */
void tool_report_silence(struct reader *reader, const char *program);
