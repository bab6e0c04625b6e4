/* Shows programs, each with the installation or the packages that it needs. */
#pragma once

#include "plan/planner.h"

/* One executable file. */
void programs_show(struct planner *planner, const char *folder, const char *name);
/* Each link in a folder. */
void programs_show_linked(struct planner *planner, const char *folder);
/* A folder of PATH. */
void programs_show_folder(struct planner *planner, const char *path);
