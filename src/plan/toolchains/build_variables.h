/* The caller's variables that steer a build. Without them it would still succeed, but with another compiler, library or
 * mode. They pass by the list in plan/variable_kinds.c, and only if no secret seems to be written into them. */
#pragma once

#include "plan/planner.h"

/* Passes them on, and shows what they name. */
void build_variables_pass(struct planner *planner);
