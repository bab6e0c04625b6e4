/* The guest's end of the socket of protocol/learn.h. */
#pragma once

#include "os/loop.h"
#include "protocol/learn.h"

void learner_link_open(struct loop *loop, int socket);
bool learner_link_is_open(void);
void learner_link_tell(enum learn_message_type type, uint32_t id, const char *path);

/* Takes a LEARN_ENTRY or a LEARN_BYTES. Returns 0 or an errno. */
typedef int learner_reply_handler(void *owner, struct message *reply);
/* Waits for the whole answer. Returns 0, the handler's first errno, or EACCES if the keeper refuses. */
int learner_link_ask(enum learn_message_type type, const char *path, learner_reply_handler *handler, void *owner);
