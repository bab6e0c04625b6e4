/* The policy's rules, as the guard applies them. Nothing here touches a file. */
#pragma once

#include "workspace/guard/state.h"

/* GUARD_DENIED, GUARD_PROTECTED or GUARD_NONE. */
struct guard_match rules_match(const struct guard_setup *setup, const char *path, mode_t type);
bool rules_unprotect(const struct guard_setup *setup, const char *path, mode_t type);
/* Whether a pattern that the deployment config adds to the table covers the path, or for a link may lie beneath it. */
bool rules_hold(const struct guard_setup *setup, const char *path, mode_t type);
/* Whether what the rule names beneath a folder depends on where that folder is. */
bool rules_depend_on(const struct guard_rule *rule, const char *folder);
