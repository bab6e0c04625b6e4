/* Some of the commands' system calls cannot be judged by a fixed filter. Those wait while the guest looks at them. */
#pragma once

#include "os/loop.h"
#include "protocol/guest.h"

/* Both come before the first command. */

/* Takes on the calls that the set-up's filter leaves to the guest. `tunnelled` is for a guest that also carries the
 * commands' streams and connections. */
int intercept_start(struct loop *loop, const struct setup *setup, const struct evidence *evidence, bool tunnelled,
                    cordon_error *error);
/* Takes on renames too, for a workspace in which some folders must be rebuilt first: see guest/folder_rebuild.h. */
int intercept_renames(struct loop *loop, cordon_error *error);

/* Puts a command under interception, between vfork and exec. -1 with errno. */
int intercept_enter_command(void);
/* Does that once for all of a slot process's commands. If it fails, so does intercept_enter_command. */
void intercept_enter_slot(void);
