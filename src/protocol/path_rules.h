/* Which of the policy's rules holds for a path. The plan, the broker and a stage all ask here, so that they agree. */
#pragma once

#include "protocol/guard.h"

/* The RULE_DENY or RULE_PROTECT that holds for an absolute, clean path; or NULL. A pattern counts as if each of its
 * matches were named, and a rule holds beneath its path unless a RULE_GRANT lies strictly between. A denial wins over
 * a protection. `flags` are a pattern's. */
const struct guard_rule *path_rules_find(const struct guard_setup *setup, const char *path, unsigned flags);
bool path_rules_deny_any(const struct guard_setup *setup);
