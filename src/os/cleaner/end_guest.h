#pragma once

#include <sys/types.h>

/* Ends a guest that has outlived its keeper, with all that it started. `pid` is 0 for the first process of a PID
 * namespace, which takes the rest with it. */
void guest_end(int pidfd, pid_t pid);
