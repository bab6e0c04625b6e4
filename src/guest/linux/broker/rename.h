/* rename, in all its forms. */
#pragma once

#include "guest/linux/calls/request.h"

/* Returns what a handler does: see context.h. */
int rename_handle(const struct request *request);
