/* In a user namespace with one user, the kernel answers chown and setuid for any other id with EINVAL. Outside it says
 * EPERM, which is what programs expect and get over. These few instructions, put before a filter, say that instead. */
#pragma once

#include "os/linux/seccomp/assembler.h"

/* What stat shows for every other user and group. A chown to that group is left to the commands' own filter. */
enum { OVERFLOW_ID = 65534 };

struct single_user {
    uint32_t uid, gid;
};

/* Whether the caller's user namespace maps only its own user and group. */
bool single_user_find(struct single_user *user);
/* Writes them before what `code` has, where all that they do not refuse goes on. */
void single_user_write(const struct single_user *user, struct assembly *code);
