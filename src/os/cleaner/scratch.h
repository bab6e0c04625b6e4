/* Removing a sandbox's scratch folder, for cordon-cleaner and for the cleaner that a bare guest leaves behind. */
#pragma once

#include <stdbool.h>

/* `cordon-guest bare FOLDER` has this socket from its keeper. It sends its cleaner's pid_t there. */
enum { SCRATCH_CLEANER_FD = 4 };

/* A killed sandbox's last processes may still be writing into it. */
bool scratch_remove(const char *path);

/* The guest's first act, which spares each launch the start of a program. The cleaner is the keeper's child, has a
 * session of its own and stays outside the walls. It removes the folder when the socket ends. */
int scratch_leave_cleaner(const char *path);
