/* What a running machine was built with. A copy of it can be given nothing else, and must not seem to have been. */
#pragma once

#include "plan/plan.h"

void fixed_options_put(const struct plan *plan, struct buffer *out);
/* Refuses a plan that differs from the saved one in any of them. */
int fixed_options_check(struct plan *plan, struct cursor *saved, cordon_error *error);
