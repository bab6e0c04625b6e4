/* Hides or protects a host path at every place where the view shows it: by a mount, and by a rule for its name. */
#pragma once

#include "plan/planner.h"

/* Hides it wherever it is shown. One that is missing gets only the rule. */
void cover_hidden(struct planner *planner, const struct resolution *found, enum origin origin);
/* Makes it, and the links that lead to it, read-only and immovable wherever they could be written. */
void cover_protected(struct planner *planner, const struct resolution *found, enum origin origin, bool set_aside);
/* A default protection, which --unprotect lifts. */
void cover_unless_unprotected(struct planner *planner, const char *folder, const char *name);
/* The same for a file of git's. It gets no rule, since the guard has its own. */
void cover_by_default(struct planner *planner, const char *folder, const char *name, bool set_aside);
/* Adds only the rule, for the host's `real`. */
void cover_name(struct planner *planner, const char *real, enum guard_rule_kind kind, enum origin origin);
/* Binds the folders between a writable grant and `path` onto themselves. */
void cover_pin_parents(struct planner *planner, const char *path);
