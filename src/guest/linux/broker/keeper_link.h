/* The broker's requests to the keeper: see protocol/guard.h. */
#pragma once

#include "workspace/guard/guard.h"

/* Takes the socket. */
void keeper_link_open(int socket);
/* Once the keeper has gone, nothing can be saved, and so nothing may be changed. */
bool keeper_link_is_lost(void);

/* Waits for the answer, and returns its errno. `body` may be NULL, and `fd`, which is borrowed, -1. If `reply` is not
 * NULL, the caller closes its descriptors, and its body lasts until the next request. */
int keeper_link_ask(uint32_t slot, enum guard_message_type type, const struct buffer *body, int fd,
                    struct message *reply);
/* The same with several descriptors. */
int keeper_link_ask_with(uint32_t slot, enum guard_message_type type, const struct buffer *body, const int *fds,
                         size_t fd_count, struct message *reply);
/* Has a refusal named in the command's result, and returns the errno for it. */
int keeper_link_refuse(uint32_t slot, const char *path, const struct guard_match *match);
