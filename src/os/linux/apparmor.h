/* Where AppArmor restricts user namespaces, Cordon's profile grants them, and every program that Cordon started would
 * inherit the grant. Each leaves the profile first, and so gets what it would have if the user had started it. */
#pragma once

#include <stdbool.h>

/* cordon-exec PATH ARGV0 [ARG...] leaves the profile, and then becomes the program. */
#define APPARMOR_EXIT_JOB "cordon-exec"

/* Both are about the calling thread, and are safe between clone and exec. */
bool apparmor_in_own_profile(void);
/* -1 with errno. */
int apparmor_leave_profile(void);
