/* open and truncate. These return what a handler does: see context.h. */
#pragma once

#include "guest/linux/calls/request.h"

/* Whether Landlock would stop the call wherever the broker would, so that it is safe to let it continue. */
bool open_may_continue(const struct request *request);
int open_handle(const struct request *request);
int open_handle_truncate(const struct request *request);
