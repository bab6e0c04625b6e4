/* Closing what came from a sandbox. The last close of a socket waits for as long as its SO_LINGER says, which anyone
 * who has held it can set, and closing a Unix socket also closes the descriptors that wait unread in it. These never
 * wait, at the cost of a thread, so they are for what is rare or can be gathered. */
#pragma once

#include <stddef.h>

/* Passes over those that are negative, sets all to -1, and leaves errno alone. */
void discard_fds(int *fds, size_t count);
/* For one's own end of a Unix socket: an ordinary close unless something is unread. */
void discard_socket(int *socket);
