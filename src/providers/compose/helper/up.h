/* From a checked stack to services that are running and healthy. */
#pragma once

#include "providers/compose/helper/stack.h"

/* Returns "engine", the caller's "user", and in "services" for each: "id", "pid" (0 if it has ended), "limits", and of
 * its container "env", "user", "working_dir" and "volumes". */
json_t *up_stack(const struct stack *stack, cordon_error *error);
