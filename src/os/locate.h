/* Finds a path's folder one name at a time, so that what is checked is what is used. Links are followed by their text
 * alone, which makes a magic link of /proc as harmless as any other. These return -1 with errno set. */
#pragma once

#include <limits.h>

enum locate_flag {
    LOCATE_FOLLOW_LAST = 1 << 0, /* a trailing slash does the same, and asks for a folder */
    LOCATE_MAKE_PARENTS = 1 << 1,
    LOCATE_BENEATH = 1 << 2, /* no link is followed (ENOTDIR), and ".." and a leading slash are refused (EXDEV) */
};

/* The name need not exist. It is "." for a path that ends in ".", in ".." or at the root. */
struct location {
    int dir; /* good for *at calls only */
    char name[NAME_MAX + 1];
};

#define AUTO_LOCATION __attribute__((cleanup(location_close))) struct location
#define NO_LOCATION ((struct location){ .dir = -1 })

/* `from` is where a relative path starts. Whatever `location` held is closed. */
int locate(int from, const char *path, unsigned flags, struct location *location);
void location_close(struct location *location);

/* Opens a regular file for reading. Anything else is EINVAL (EISDIR for a folder), without being opened. */
int open_regular(int dir, const char *name);
/* Follows no link in the last name. */
int open_folder(int dir, const char *name);
int read_link(int dir, const char *name, char out[PATH_MAX]);
