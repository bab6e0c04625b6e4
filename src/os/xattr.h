/* Extended attributes of open files and folders, whose descriptors may be path-only. A file system that has none counts
 * as giving an empty list. */
#pragma once

#include "base/buffer.h"
#include <sys/types.h>

enum { XATTRS_MAX_BYTES = 1 << 20 }; /* of one file's values */

/* Never among either kind: file capabilities, integrity hashes and an overlay's own marks. */
enum xattr_kind {
    XATTRS_ORDINARY, /* what any owner may set: user.* and POSIX ACLs */
    XATTRS_SYSTEM,   /* the rest, such as a security label */
};

/* These return -1 with errno set, which is ENOTSUP if `to` cannot hold them. Setting an ACL also sets the mode. */
int xattrs_copy(int from, int to, enum xattr_kind kind);
/* Copies the ordinary ones, and removes those that `from` lacks. */
int xattrs_mirror(int from, int to);
/* One value, with a NUL after it. Returns its size. */
ssize_t xattr_read(int fd, const char *name, char *out, size_t capacity);
int xattr_write(int fd, const char *name, const char *value, size_t size);
/* Appends the name and value of each user.* one that is text, as strings, as far as they fit and can be read. */
void xattrs_put_user_texts(int fd, size_t max_bytes, struct buffer *out);
/* EINVAL unless it is a user.* one. */
int xattrs_set_user_text(int fd, const char *name, const char *value);
/* Whether it has any at all. */
bool xattrs_exist(int fd);
/* Of the ordinary ones. What cannot be read differs. */
bool xattrs_differ(int a, int b);
