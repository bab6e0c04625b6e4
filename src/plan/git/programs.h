/* Finds the files that a setting of git's has it run. A value is a line for the shell, so this goes by its look: it
 * finds
 * `./tool`, `sh tools/filter.sh` and `$(git rev-parse --show-toplevel)/tool`, and not what `make lint` would run. */
#pragma once

#include "base/list.h"

/* Appends paths as they are written: absolute, from "~/", or from the work tree. `key` is as the parser gives it. */
void git_programs_find(const char *key, const char *value, struct strings *paths);
