/* The conditions of includeIf are left for git to judge: the command may switch branches, add a remote or enter another
 * repository, and git may have kinds of condition that are new. Only the places that they name are rewritten. */
#pragma once

#include "plan/planner.h"

/* The key of an include, made to mean inside what it means on the host. `file_path` is the file that states it, or
 * NULL. Allocates; NULL when out of memory. */
char *git_include_condition_rewrite(const struct planner *planner, const char *key, const char *file_path,
                                    bool same_home);
