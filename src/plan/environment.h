/* Kinds of the variables that are passed on unasked. Each function takes NAME=VALUE. */
#pragma once

#include <stdbool.h>

/* The locale, the time zone and the kind of terminal. */
bool environment_is_presentation(const char *assignment);
