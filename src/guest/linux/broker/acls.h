/* In the sandbox's user namespace the kernel gives other users and groups no number, and takes none. Programs that copy
 * an ACL would fail, and then leave the file's group with the rights of the ACL's mask. So in the roots the keeper
 * reads and writes such lists, with their true ids. */
#pragma once

#include "guest/linux/calls/target.h"
#include "os/acl.h"

/* Takes on getxattr. */
int acls_register(struct loop *loop, cordon_error *error);
/* For a list that the kernel has refused with EINVAL. -1 with errno set. */
int acls_write(const struct notification *call, int fd, enum acl_kind kind, const struct buffer *acl);
