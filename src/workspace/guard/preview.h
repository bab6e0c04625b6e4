/* Finds what a change would bring under guard, by learning the tree as if it had been made. */
#pragma once

#include "workspace/guard/state.h"

int preview_fill(struct guard *guard, const struct guard_change *change, struct guard_preview *preview);
