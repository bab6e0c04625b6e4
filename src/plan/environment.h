/* Kinds of the variables that are passed on unasked. Each function takes NAME=VALUE. */
#pragma once

#include <stdbool.h>

/* The locale, the time zone and the kind of terminal. */
bool environment_is_presentation(const char *assignment);
/* Those, and the others that say nothing of this machine's files or programs, and so hold on another host too. */
bool environment_is_portable(const char *assignment);
