/* Which contents a guarded file may take, by the contents alone. */
#pragma once

#include "workspace/guard/state.h"

bool acceptance_allows(struct guard *guard, const char *path, enum guard_kind kind, const struct guard_contents *old,
                       const struct guard_contents *new);
