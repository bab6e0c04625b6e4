/* How a stage changes what a plan shows to the sandbox. */
#pragma once

#include "plan/plan.h"
#include "workspace/stage/handle.h"

/* Whether the plan has a workspace of the host's that the command may write. */
bool stage_is_possible(const struct plan *plan);
/* Chooses the stage's roots, and takes their protections out of the plan, since the commit enforces them in full. */
int stage_take_over_plan(struct stage *stage, struct plan *plan, cordon_error *error);
/* Points the view's entry for a root at its layer. */
int stage_point_view(struct stage *stage, size_t index, struct view *view, cordon_error *error);
