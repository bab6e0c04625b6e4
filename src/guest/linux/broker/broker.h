/* The broker makes every change to the guarded folders, in the commands' place.
 *
 *   command ── open for writing, create, rename, link, remove, chmod ──► seccomp listener
 *                 │ elsewhere: the call continues,                          │ in a root
 *                 ▼ and Landlock decides                                    ▼
 *               kernel                  resolve once ─► rules ─► save the old ─► log ─► do it ─► descriptor or errno
 *
 * A command's own Landlock layer has no right to change a root, so letting a call continue grants nothing, whatever the
 * command does to its arguments meanwhile. What Landlock does not govern (modes, owners, times and extended attributes,
 * and in that layer truncation) is never left to continue.
 *
 * The broker runs in the guest's one thread, and nothing else in the sandbox can change a root. So between a check and
 * the change that follows it, no command can have moved or replaced anything. */
#pragma once

#include "os/loop.h"
#include "protocol/guard.h"

/* Takes the set-up, which is left zeroed, and the socket to the keeper. */
int broker_start(struct loop *loop, struct guard_setup *setup, int socket, cordon_error *error);
bool broker_is_running(void);
/* Brings the log and the held files of a slot's step up to date, before the keeper hears that its command has ended. */
void broker_catch_up(uint32_t slot);
/* What the slot changes from now on is another step. */
void broker_end_step(uint32_t slot);
/* Ends every step. */
void broker_finish(void);
