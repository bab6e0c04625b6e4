/* splice holds its pipe's lock while it waits for a socket or a terminal. A guest behind a tunnel reads the commands'
 * pipes and feeds their sockets from one loop, so an ordinary copy from a connection to stdout would wait for good.
 * There such a splice gets EINVAL, which is what the kernel says of a descriptor that cannot be spliced, and so what
 * programs fall back on.
 *
 * This is no wall: a command that swaps the descriptor meanwhile stalls its own guest, which its keeper then ends. */
#pragma once

#include "os/loop.h"

/* Before the first command. */
int splices_register(struct loop *loop, cordon_error *error);
