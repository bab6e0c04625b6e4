/* The broker changes the roots only during a turn, in which no other sandbox's does (sandbox/guard/root_locks.h). A
 * turn ends by itself, between calls. */
#pragma once

#include "guest/linux/calls/target.h"

/* Begins or prolongs one. Returns 0; or EBUSY, which is named in the command's result, if the wait is too long. */
int turn_take(uint32_t slot, const char *path);
/* As target_resolve, for a path that is to be changed. One in a root is resolved during a turn. */
int turn_resolve(const struct notification *call, const struct path_argument *argument, struct target *target);
/* The keeper is about to be suspended, and must not keep others waiting meanwhile. */
void turn_give_way(void);
