/* The plan's rules by name, which a broker holds in place of the mounts that protect. */
#pragma once

#include "plan/plan.h"

/* Denies or protects, as the origin implies, what `pattern` names in the path `base` inside. */
void guard_rules_add(struct plan *plan, enum origin origin, const char *base, const char *pattern);
/* The same with a kind of the caller's choice. */
void guard_rules_add_as(struct plan *plan, enum guard_rule_kind kind, enum origin origin, const char *base,
                        const char *pattern);

/* The kind of root that the entry is, stages aside; AREA_DIRECT if it is none. */
enum guard_area_kind guard_rules_root_kind(const struct plan *plan, const struct entry *entry);
/* Whether the plan has rules that need a broker even where there is no root. */
bool guard_rules_need_broker(const struct plan *plan);

/* Adds the rules to a set-up that has its areas, and leaves the mounts that they replace idle. */
void guard_rules_take_over(struct plan *plan, struct guard_setup *setup);
/* Undoes that, for another provider. */
void guard_rules_give_back(struct plan *plan);

/* Fills a zeroed set-up with the roots and the rules in them, by the host's paths: for a guard outside the sandbox. */
void guard_rules_for_host(const struct plan *plan, struct guard_setup *setup);
