/* The whole command reference, on stdout. `verbs` ends with NULL. */
#pragma once

#include "apps/cli/call.h"

void manual_print_man_page(const struct verb *const *verbs);
/* Its headings start at the second level, so that a page can put its own title and words before them. */
void manual_print_markdown(const struct verb *const *verbs);
