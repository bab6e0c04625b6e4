/* Messages over a Unix stream socket, driven by a loop. An idle channel holds no buffer. */
#pragma once

#include "os/loop.h"
#include "protocol/message.h"

/* A peer that leaves this much unread has failed. */
enum { CHANNEL_MAX_BACKLOG_BYTES = 4 * MESSAGE_MAX_BYTES, CHANNEL_MAX_BACKLOG_MESSAGES = 8192 };

struct channel;

struct channel_handler {
    /* Descriptors that are not taken are closed afterwards. A negative return, or a body that was read past its end,
     * breaks the channel. */
    int (*message)(void *owner, struct message *message, cordon_error *error);
    /* Nothing more will come. The code is CORDON_ERROR_GONE when the peer simply closed. */
    void (*broken)(void *owner, const cordon_error *cause);
    /* Optional: the backlog has emptied. */
    void (*drained)(void *owner);
};

/* Takes the socket, also on failure. Callbacks come from the loop only, never from a function below. */
struct channel *channel_open(struct loop *loop, int socket, const struct channel_handler *handler, void *owner,
                             cordon_error *error);
/* Drops the backlog. Accepts NULL, and may be called from a callback. */
void channel_close(struct channel *channel);

/* Sends or queues, as message_encode frames it, and takes the descriptors. A failure is told through `broken`. */
void channel_send(struct channel *channel, struct message *message, const struct buffer *body);
/* Sends a message without descriptors. `body` may be NULL. */
void channel_post(struct channel *channel, uint16_t type, uint32_t id, const struct buffer *body);
/* Sends a message whose body is one u32. */
void channel_post_number(struct channel *channel, uint16_t type, uint32_t id, uint32_t number);
void channel_post_error(struct channel *channel, uint16_t type, uint32_t id, const cordon_error *error);

size_t channel_backlog_bytes(const struct channel *channel);
/* Whether nothing waits to be sent, and no part of a message to be read. */
bool channel_is_idle(const struct channel *channel);
/* Back-pressure: while paused, nothing more is read from the socket. */
void channel_pause(struct channel *channel, bool paused);
