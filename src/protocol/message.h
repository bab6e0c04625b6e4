/* The frame that all of Cordon's processes speak:
 *
 *   u32 size of the body | u32 id | u16 type | u8 flags | u8 number of descriptors | body
 *
 * On a Unix socket the descriptors travel with the frame's first byte. Over any other byte stream a tunnel stands in
 * for them, so that both ends are written once, as if they were local. */
#pragma once

#include "base/buffer.h"

#include "os/socket.h"
#include <sys/types.h>

enum { MESSAGE_HEADER_BYTES = 12, MESSAGE_MAX_BYTES = 8 << 20, MESSAGE_MAX_FDS = SOCKET_MAX_FDS };

enum { PROTOCOL_VERSION = 1 };

/* Each subject has a range of 256 types, which guest.h or a header of its own describes. */
enum message_range {
    RANGE_GUEST = 0x000,
    RANGE_COMMAND = 0x100,
    RANGE_FILES = 0x200,
    RANGE_GATE = 0x300,
    RANGE_CALLER = 0x400,
    RANGE_SANDBOX = 0x500,
    RANGE_TUNNEL = 0x600,
    RANGE_REMOTE = 0x800,
    RANGE_GUARD = 0x900,
    RANGE_MASK = 0xff00,
};

enum message_flag {
    /* Tells a tunnel to deliver this only after the bytes that were waiting, when it was sent, in the streams passed
     * under the same id. That is so by nature on a local socket: output is in the pipe before the exit is told. */
    MESSAGE_AFTER_STREAMS = 1,
};

struct message {
    uint32_t id;
    uint16_t type;
    uint8_t flags;
    uint8_t fd_count;
    int fds[MESSAGE_MAX_FDS]; /* the message's own, until taken */
    struct cursor body;
};

/* Moves a descriptor into a message that has room for it. */
void message_add_fd(struct message *message, int fd);
/* Moves one out; -1 if there is none at that index. */
int message_take_fd(struct message *message, size_t index);
void message_close_fds(struct message *message);
/* The same for descriptors that a sandbox sent unasked: see os/discard.h. */
void message_discard_fds(struct message *message);

/* Appends the frame. The body is `body`, or the message's own cursor when that is NULL. */
int message_encode(const struct message *message, const struct buffer *body, struct buffer *out, cordon_error *error);
/* Reads MESSAGE_HEADER_BYTES into a message whose descriptors are all -1. Returns the size of the body. */
int message_decode_header(const void *header, struct message *message, cordon_error *error);
/* Takes the first frame from `input`, with descriptors that are all -1. Returns 1, or 0 if it is not yet whole. */
int message_decode(struct cursor *input, struct message *message, cordon_error *error);

/* The body of a message that reports a failure. Reading returns the negated code. */
void message_put_error(struct buffer *body, const cordon_error *error);
int message_get_error(struct cursor *body, cordon_error *error);

/* For callers without a loop. `timeout_ms` bounds each wait, and is negative for none. A closed peer is
 * CORDON_ERROR_GONE. Sending closes the message's descriptors either way. A received body lives in `storage`. */
int message_send(int socket, struct message *message, const struct buffer *body, int timeout_ms, cordon_error *error);
int message_receive(int socket, struct message *message, struct buffer *storage, int timeout_ms, cordon_error *error);

/* For a reader in the same thread: calls `make_room` in place of a wait. */
int message_send_with(int socket, struct message *message, const struct buffer *body, void (*make_room)(void *),
                      void *context, cordon_error *error);
