/* Stopping a commit from a signal handler, so that it can be undone and its outcome reported. */
#pragma once

#include <stdbool.h>

/* Safe in a handler. False if no commit has begun to write, so that the process may simply end. Otherwise the commit
 * fails and is undone, unless it is already swapping its files in. */
bool interrupt_commit(void);

/* A commit is about to write, so from now on the process must not simply end. */
void interrupt_defer(void);
/* If so, it also sets errno to EINTR. */
bool interrupt_is_pending(void);
