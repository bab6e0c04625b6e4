/* The policy's rules, as the guard applies them. Nothing here touches a file. */
#pragma once

#include "workspace/guard/state.h"

/* GUARD_DENIED, GUARD_PROTECTED or GUARD_NONE. */
struct guard_match rules_match(const struct guard_setup *setup, const char *path, mode_t type);
bool rules_unprotect(const struct guard_setup *setup, const char *path, mode_t type);
/* Whether a pattern that the deployment config adds to the table covers the path, or for a link may lie beneath it. */
bool rules_hold(const struct guard_setup *setup, const char *path, mode_t type);
/* Whether the rule's base is `path` or lies beneath it. */
bool rules_names_beneath(const struct guard_setup *setup, const struct guard_rule *rule, const char *path);
/* Whether what the rule names beneath a folder may depend on where that folder is, in any letter case. */
bool rules_depend_on(const struct guard_rule *rule, const char *folder);
