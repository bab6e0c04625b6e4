/* Hides or protects a host path by mounting over it, at every place where the view shows it. */
#pragma once

#include "plan/planner.h"

/* Hides it wherever it is shown. */
void cover_hidden(struct planner *planner, const struct resolution *found, enum origin origin);
/* Makes it, and the links that lead to it, read-only and immovable wherever they could be written. */
void cover_protected(struct planner *planner, const struct resolution *found, enum origin origin, bool set_aside);
/* A default protection, which --unprotect lifts. */
void cover_by_default(struct planner *planner, const char *folder, const char *name, bool set_aside);
/* Binds the folders between a writable grant and `path` onto themselves. */
void cover_pin_parents(struct planner *planner, const char *path);
