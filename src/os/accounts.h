/* Accounts as /etc/passwd and /etc/group list them. The files are read directly, since static programs have no name
 * service, and may be a sandbox's own. These return -1 with errno set, which is ENOENT for an unknown name. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { ACCOUNT_NAME_SIZE = 256, ACCOUNT_MAX_GROUPS = 256 };

struct account {
    uid_t uid;
    gid_t gid;
    gid_t groups[ACCOUNT_MAX_GROUPS]; /* that one, and the first of those that list it as a member */
    size_t group_count;
    char name[ACCOUNT_NAME_SIZE], shell[ACCOUNT_NAME_SIZE], home[PATH_MAX];
};

/* A number needs no entry. It then has the group of that number, and "/" for its home. */
int account_find(const char *name_or_number, struct account *account);
int account_find_group(const char *name_or_number, gid_t *gid);

/* The last answer, which the next file usually shares. Zeroed has none. */
struct account_name {
    id_t id;
    char text[ACCOUNT_NAME_SIZE];
};

/* The number as text where there is no name. */
const char *account_name_of_user(uid_t uid, struct account_name *last);
const char *account_name_of_group(gid_t gid, struct account_name *last);
