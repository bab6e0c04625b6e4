/* An open that has to wait for the other end of a FIFO. */
#pragma once

#include "guest/linux/calls/target.h"

/* Leaves it to a process of its own, which answers the call. Returns ANSWER_GIVEN or an errno. */
int slow_open_start(const struct notification *call, struct target *target, int flags);
