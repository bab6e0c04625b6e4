/* Hands a plan's protections from the mounts to a broker, which holds them by name. */
#pragma once

#include "plan/plan.h"
#include "protocol/guard.h"

/* Adds the rules to a set-up that has its areas, and takes the mounts that they replace out of the view. */
void guard_rules_take_over(struct plan *plan, struct guard_setup *setup);
/* Whether the plan has rules that need a broker even where there is no root. */
bool guard_rules_need_broker(const struct plan *plan);
