/* Which granted nodes a process tree holds open at this moment, as /proc shows it. */
#pragma once

#include "plan/devices.h"

/* Sets seen[i] for each node that `pid` or, with `descendants`, a process beneath it has open. Returns false if it
 * could not look at all. */
bool device_use_scan(const struct devices *devices, pid_t pid, bool descendants, bool *seen);
