/* Patterns as in a .gitignore, without its comments and its "!". Nothing here touches the file system, and no match
 * takes more than time in proportion to the pattern's length times the path's. Paths are relative and clean. */
#pragma once

#include "base/list.h"

enum pattern_flag {
    PATTERN_IS_FOLDER = 1 << 0, /* the path's last name is a folder's */
    PATTERN_ANY_CASE = 1 << 1,
};

/* Whether the text has a wildcard. */
bool pattern_has_wildcard(const char *text);
/* False for one that can match nothing: it has an unclosed '[', an unknown class or a backslash at its end. */
bool pattern_is_valid(const char *pattern);

/* Whether the pattern matches `path` or a folder on the way to it. */
bool pattern_covers(const char *pattern, const char *path, unsigned flags);
/* The length of the longest start of `path` that it matches, or 0. */
size_t pattern_match_length(const char *pattern, const char *path, unsigned flags);
/* Whether the pattern might match something beneath the folder `path` because of that folder's name or place: so that
 * moving the folder can change what matches. */
bool pattern_depends_on(const char *pattern, const char *path, unsigned flags);
/* Whether it might match something beneath the folder `path` at all. */
bool pattern_reaches_into(const char *pattern, const char *path, unsigned flags);
/* Appends the patterns that, in the folder `path`, match together what this one matches beneath it. */
void pattern_descend(const char *pattern, const char *path, struct strings *patterns);
