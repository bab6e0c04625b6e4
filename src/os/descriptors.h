/* Descriptor calls that older kernels lack, with their fallbacks. Safe between clone and exec. -1 with errno. */
#pragma once

#include <stddef.h>

/* Closes every descriptor from 3 up, except those in `kept`, which may hold -1. */
void close_all_but(const int *kept, size_t count);

/* An O_PATH descriptor. A link on the way is ELOOP; one at the end is opened as itself. Needs Linux 5.6. */
int open_without_links(int dir, const char *path);

/* A new pseudo-terminal. Not for between clone and exec. */
int pty_open(int *master, int *slave);
