/* A plan is made for a root that is the host's. These tell what is left of it where the root is an image. */
#pragma once

#include "plan/plan.h"

/* Whether one of the plan's default variables, as NAME=VALUE, means anything there. */
bool image_view_keeps_variable(const char *assignment);
/* Takes out the host's system and toolchains, what hides parts of them, and the variables that lead to them. This is
 * for telling of a plan, which cannot be launched afterwards. */
void image_view_trim_plan(struct plan *plan);
