/* Which changes can alter what is guarded, and the learning of what they alter: ahead of a change while it is pending,
 * and for good once it is made. */
#pragma once

#include "workspace/guard/state.h"

/* Whether a file of this name tells what is guarded: a config, a pointer or a guarded link. False for nearly all. */
bool effects_is_consulted(struct guard *guard, const char *path, mode_t type);
/* Whether a folder holds a repository of which something is known. */
bool effects_holds_known(const struct strings *known, const char *folder);
/* Learns the repositories that the change bears on. Returns false if one cannot be read. */
bool effects_learn(struct guard *guard, const struct guard_change *change);
void effects_note(struct guard *guard, const struct guard_change *change);
