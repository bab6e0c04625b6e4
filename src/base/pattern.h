/* Patterns as in a .gitignore. Nothing here touches the file system or allocates, and no pattern takes more than time
 * in proportion to its length times the path's. */
#pragma once

#include <stdbool.h>

enum pattern_flag {
    PATTERN_IS_FOLDER = 1 << 0, /* the path's last name is a folder's */
    PATTERN_ANY_CASE = 1 << 1,
};

/* Whether the text has a wildcard. */
bool pattern_has_wildcard(const char *text);
/* Whether the pattern matches the relative, clean `path` or a folder on the way to it. */
bool pattern_covers(const char *pattern, const char *path, unsigned flags);
/* Whether the pattern might match something beneath the folder `path` because of that folder's name or place: so that
 * moving the folder can change what matches. */
bool pattern_depends_on(const char *pattern, const char *path, unsigned flags);
