/* What a --deny or --protect with a wildcard means, besides the one path that it spells. */
#pragma once

#include "plan/planner.h"

/* Appends pairs of an absolute folder, which may have links on the way, and a pattern in it. */
int path_patterns_read(const struct planner *planner, const char *value, struct strings *pairs, cordon_error *error);
/* Whether a --deny's pattern covers the host's file at `real`. */
bool path_patterns_deny(const struct planner *planner, const char *real);
/* Adds the rule at each place where the view shows a part of the host's `folder`. */
void path_patterns_add_rule(struct planner *planner, enum origin origin, const char *folder, const char *pattern);
