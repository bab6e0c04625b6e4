/* The files that are not the same to the guest as to a caller: the controlling terminal, and those of /proc. */
#pragma once

#include "guest/linux/calls/target.h"

bool reads_special_is_needed(const struct target *target);
/* Returns the descriptor that the caller would have got, or -1 with errno set. */
int reads_special_open(const struct request *request, const struct target *target);
