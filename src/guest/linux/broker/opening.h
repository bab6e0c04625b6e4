/* Opens a file in a caller's place, and gives it the descriptor. The request is an OPERATION_OPEN. */
#pragma once

#include "guest/linux/broker/context.h"

int opening_flags(const struct request *request);
/* These return a descriptor, or -1 with errno set. */
int opening_by_name(const struct request *request, const struct target *target, int flags);
/* It makes and truncates nothing, and waits only for a lease: a quarter of a second, and then it gives EAGAIN. */
int opening_existing(const struct request *request, const struct target *target);

/* Takes the descriptor, and closes it before the caller runs on, since a file that is open for writing cannot be
 * executed. Returns ANSWER_GIVEN or an errno. */
int opening_hand_over(const struct request *request, int *fd);
/* For a file of `mode` that is handed out for writing: a write through a shared mapping would leave the bits in place.
 */
int opening_drop_setid(int fd, mode_t mode);
