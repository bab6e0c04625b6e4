/* Who the guest is under a private root, and for whom it acts when it makes a system call in a command's place. */
#pragma once

#include "guest/linux/calls/notify.h"

/* In place of giving up all capabilities. -1 with errno set. */
int guest_identity_settle(void);

/* Until guest_identity_resume, this thread reaches and makes files as the caller would. That is only for the sandbox's
 * own files: the host's are always changed as the default account. Returns 0 or an errno. */
int guest_identity_borrow(const struct notification *call);
void guest_identity_resume(void);
/* For another thread, which is about to make a call for the main one. -1 with errno set. */
int guest_identity_follow(void);
