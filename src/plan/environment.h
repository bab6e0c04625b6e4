/* Which of the caller's variables a command gets. An `assignment` is NAME=VALUE. */
#pragma once

#include "base/list.h"

/* The locale, the time zone and the kind of terminal. */
bool environment_is_presentation(const char *assignment);
/* Those, and the others that say nothing of this machine's files or programs, and so hold on another host too. */
bool environment_is_portable(const char *assignment);

/* A NULL value counts as out of memory. */
void environment_set(struct strings *env, const char *name, const char *value);
/* Sets NAME=VALUE in `env`, or for a bare NAME this process's own value, if it has one. */
void environment_assign(struct strings *env, const char *stated);
