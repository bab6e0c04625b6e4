/* Help on a terminal. A short page fits on a screen and leads with examples; with --all a page leaves nothing out. */
#pragma once

#include "apps/cli/call.h"

void help_print_verb(const struct verb *verb, bool all);
