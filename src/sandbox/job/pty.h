/* A command's terminal. The keeper opens it wherever it can: a guest that had held the master would share its
 * O_NONBLOCK, and could clear that to stall the keeper. */
#pragma once

#include "providers/provider.h"

/* Returns 1 with both ends, 0 if it is left to the guest, or -1 with errno set. */
int pty_open_for(const struct instance *instance, int *master, int *slave);
