/* Ways to open, name and close descriptors that POSIX lacks. These return -1 with errno set, and every descriptor is
 * close-on-exec. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Closes every descriptor from 3 up, except those in `kept`, which may hold -1. Safe between clone and exec. */
void close_all_but(const int *kept, size_t count);

/* A path-only descriptor, which is good for fstat and as the folder of an *at call, and takes no right to read.
 * `flags` may have O_DIRECTORY and O_NOFOLLOW. Safe between clone and exec. */
int open_path_only(int dir, const char *path, int flags);
/* The same, but a link on the way is ELOOP, and one at the end is opened as itself. Needs Linux 5.6. */
int open_without_links(int dir, const char *path);
/* `flags` are what F_GETFL gives. */
bool descriptor_is_path_only(int flags);

enum { DESCRIPTOR_PATH_SIZE = 32 };

/* A short path that leads this process to what `fd` has open. For a folder, names may follow it. Returns `out`. */
const char *descriptor_path(int fd, char out[DESCRIPTOR_PATH_SIZE]);
/* What follows the folder of descriptors in a path such as "/dev/fd/3", or NULL if the path starts otherwise. */
const char *descriptor_in_path(const char *path);
/* Opens the same file or pipe again, with flags and an offset of its own. */
int descriptor_reopen(int fd, int flags);

/* A new pseudo-terminal. */
int pty_open(int *master, int *slave);
