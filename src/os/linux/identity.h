/* Changing between the accounts of a sandbox with a private root. These make the bare system calls, so they change one
 * thread and are safe between clone and exec. They return -1 with errno set. */
#pragma once

#include "os/accounts.h"

#include <linux/capability.h>
#include <stdint.h>

#define CAPABILITY(name) ((uint64_t)1 << CAP_##name)

/* What root has there: rights over the sandbox's own files, accounts and processes, and none over its mounts, its
 * network or the guest's memory. */
#define CAPABILITIES_OF_ROOT                                                                                           \
    (CAPABILITY(CHOWN) | CAPABILITY(DAC_OVERRIDE) | CAPABILITY(FOWNER) | CAPABILITY(FSETID) | CAPABILITY(KILL) |       \
     CAPABILITY(SETUID) | CAPABILITY(SETGID))
/* What the guest has in effect, in order to watch and end the processes of every account. */
#define CAPABILITIES_OF_GUEST                                                                                          \
    (CAPABILITY(KILL) | CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(SYS_RESOURCE))
/* What it has besides until it has confined itself. */
#define CAPABILITIES_OF_SET_UP (CAPABILITY(SYS_ADMIN) | CAPABILITY(SETFCAP))

/* Puts in effect those of `capabilities` that are permitted, and no others. */
int identity_use_capabilities(uint64_t capabilities);
/* Keeps just these, and in no way that an exec would pass on. */
int identity_keep_capabilities(uint64_t capabilities);
/* No exec can bring any other back. Needs CAP_SETPCAP. */
int identity_bound_capabilities(uint64_t capabilities);
/* The next program has these, whoever its user is. */
int identity_pass_on_capabilities(uint64_t capabilities);

/* For good. Root gets CAPABILITIES_OF_ROOT, and any other none. With no groups, the present ones stay. */
int identity_become(const struct account *account);

/* Who the thread is to the file systems. */
struct file_user {
    uid_t uid;
    gid_t gid;
    const gid_t *groups; /* NULL leaves them */
    size_t group_count;
    uint64_t capabilities;
};

/* The permitted capabilities stay, so that it can change again. */
int identity_act_as(const struct file_user *user);
