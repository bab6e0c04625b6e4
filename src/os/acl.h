/* POSIX access control lists, as the bytes of their extended attributes. Descriptors may be path-only. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

enum acl_kind {
    ACL_OF_FILE,
    ACL_OF_NEW_FILES, /* a folder's default ACL */
    ACL_NONE,
};

/* By the name of an extended attribute. */
enum acl_kind acl_kind_of(const char *name);
/* Whether the file may have an ACL beyond its mode. A link is not followed. */
bool acl_exists(const char *path);

/* These return -1 with errno set. An empty list stands for none. To write one also sets the mode. */
int acl_read(int fd, enum acl_kind kind, struct buffer *acl);
int acl_write(int fd, enum acl_kind kind, const struct buffer *acl);

/* Whether it was read in a user namespace that has no number for one of its users or groups. */
bool acl_has_unnamed_id(const struct buffer *acl);
/* Exchanges two users throughout, and two groups. */
void acl_swap_ids(struct buffer *acl, const uid_t users[2], const gid_t groups[2]);
/* The mode bits that a file can have without the list, if nobody is to gain a right by that. */
mode_t acl_safe_mode(const struct buffer *acl);
/* The same for a file with `mode` that goes to another group. */
mode_t acl_safe_mode_without_group(mode_t mode);
