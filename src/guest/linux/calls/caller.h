/* The thread that made a call, as /proc shows it. These return -1 with errno set. */
#pragma once

#include "guest/linux/calls/notify.h"
#include "os/linux/identity.h"

/* Returns a duplicate of the caller's descriptor. */
int caller_copy_fd(const struct notification *call, int fd);
/* Returns an O_PATH descriptor for the caller's descriptor, or for its working directory if that is AT_FDCWD. */
int caller_open_fd(const struct notification *call, int fd);
/* The path of the same. */
int caller_path_of_fd(const struct notification *call, int fd, char out[PATH_MAX]);
/* Opens what a link in its folder leads to, such as "root" or "ns/user". */
int caller_open_link(const struct notification *call, const char *name, int flags);
/* 1 or 0, in its own user namespace. */
int caller_has_capability(const struct notification *call, int capability);
pid_t caller_process(const struct notification *call);
/* Whether a process or thread is the guest's or one of its workers', which the guest can reach and the caller cannot.
 */
bool caller_is_kept_from(const struct notification *call, pid_t other);
int caller_umask(const struct notification *call);
/* `user` gets `groups`. */
int caller_file_user(const struct notification *call, struct file_user *user, gid_t groups[ACCOUNT_MAX_GROUPS]);
/* The errno with which a call that has long been waiting must end, so that the caller can take a signal; or 0. */
int caller_interruption(const struct notification *call);
/* For a child of the guest's, which is about to close its descriptors. */
void caller_forget_all(void);
