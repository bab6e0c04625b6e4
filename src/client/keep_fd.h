/* Which of the caller's descriptors a command may be given besides stdio. */
#pragma once

#include "protocol/guest.h"

/* Adds the descriptor whose number is `text`, if it is open and of a kind that opens no way out of the sandbox. */
int keep_fd_add(struct command *wire, const char *text, cordon_error *error);
