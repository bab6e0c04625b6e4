/* Shows Node's packages. A program there loads its neighbours, and the folder around them is somebody's project. */
#pragma once

#include "plan/planner.h"

/* Shows the packages that Node would load from `real`, if that is within a node_modules. Returns whether it is. */
bool node_packages_show_modules(struct planner *planner, const char *real);
/* Shows what a package would publish, for a program of one that is only linked into a node_modules. */
bool node_packages_show_linked(struct planner *planner, const struct resolution *program);
