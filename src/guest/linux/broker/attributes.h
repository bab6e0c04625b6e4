/* Changes to a file's mode, owner, times and extended attributes. Landlock governs none of these, so the broker makes
 * them all, wherever the file is. */
#pragma once

#include "guest/linux/calls/request.h"

/* Returns 0 or an errno. */
int attributes_handle(const struct request *request);
