/* Some of the commands' system calls cannot be judged by a fixed filter. Those wait while the guest looks at them. */
#pragma once

#include "guest/guest.h"
#include "os/loop.h"
#include "protocol/guest.h"

/* Both come before the first command. */

/* Takes on the calls that the set-up's filter leaves to the guest. `tunnelled` is for a guest that also carries the
 * commands' streams and connections. Where the set-up has guarded folders, it takes those out of it, and takes the
 * broker's socket from `message`. */
int intercept_start(struct loop *loop, struct setup *setup, struct message *message, struct evidence *evidence,
                    bool tunnelled, cordon_error *error);
/* Takes on renames too, for a workspace in which some folders must be rebuilt first: see guest/folder_rebuild.h. */
int intercept_renames(struct loop *loop, cordon_error *error);

/* Puts a command under interception, between vfork and exec. -1 with errno. */
int intercept_enter_command(uint32_t slot);
/* Does that once for all of a slot process's commands. If it fails, so does intercept_enter_command. */
void intercept_enter_slot(uint32_t slot);
/* In the guest, from a slot process's start until it is reaped. Its own calls are no command's. */
void intercept_note_slot(pid_t pid, bool is_alive);
/* Gives a file operation's process a command's rights over the guarded folders, and no more. -1 with errno. */
int intercept_enter_file_worker(uint32_t number, const struct command_walls *walls);

/* What the slot changes from now on is another command's doing. */
void intercept_begin_command(uint32_t slot);
/* Records all that the slot's processes have changed, before the keeper hears that they have ended. */
void intercept_catch_up(uint32_t slot);
/* Before a one-shot command's stop is reported, on which the keeper suspends itself. */
void intercept_note_stop(void);
/* The same for every slot, once nothing else runs. */
void intercept_finish(void);
