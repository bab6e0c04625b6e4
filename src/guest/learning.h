/* The guest's half of `cordon learn` (see sandbox/learn/learning.h). It sees each call that names a path before the
 * call runs, and asks the keeper for a copy of whatever the private folders lack.
 *
 * Nothing here is a wall. A command that changes a path after the guest has read it only finds its file missing. */
#pragma once

#include "os/loop.h"
#include "protocol/guest.h"

#include <limits.h>

/* Takes GUEST_LEARN, before the first command. */
int learning_start(struct loop *loop, struct message *message, cordon_error *error);
bool learning_is_on(void);
/* The guest cannot see to a call while it starts a command. So beforehand, this enters the command's folder, and
 * finds and fetches its program. Returns 0 or an errno. */
int learning_find_program(const struct command *command, char out[PATH_MAX]);
