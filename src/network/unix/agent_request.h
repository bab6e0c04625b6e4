/* Which requests of a sandbox's may reach the user's ssh agent: to list the keys, and to sign with one.
 *
 * One extension passes as well, session-bind@openssh.com. It tells the agent which server a connection's signatures
 * are for, which only narrows what it signs, and a key that was added with `ssh-add -h` cannot be used without it. */
#pragma once

#include "base/buffer.h"

/* OpenSSH's own limit, for a message without its length. */
enum { AGENT_MESSAGE_MAX_BYTES = 256 * 1024 };

/* `request` is one message, without its length. */
bool agent_request_is_allowed(struct cursor request);
