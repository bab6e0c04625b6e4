/* Finding a process by its command line, as pgrep -f does. */
#pragma once

#include <stdbool.h>

/* Whether any process that this one can see has `text` in an argument. */
bool process_search(const char *text);
