/* Enforces limits where the kernel does not: measures the sandbox while commands run, and kills what exceeds a limit.
 *
 * It is the guest's job because the guest sees just the sandbox's processes and System V objects, and goes on when the
 * keeper is suspended. A command can overshoot between two samples, and the kernel's own buffers are not seen. */
#pragma once

#include "protocol/channel.h"

/* Serves GUEST_WATCH and GUEST_REST, and ignores other messages. */
void limit_watchdog_handle(struct loop *loop, struct channel *channel, struct message *message);
/* For a command that has failed, before its leftovers are ended: reports if it may have been refused a process. */
void limit_watchdog_catch_up(void);
/* A frozen sandbox grows no further, and is not sampled. */
void limit_watchdog_hold(bool held);
