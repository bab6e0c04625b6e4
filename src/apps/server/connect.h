/* The framing of the Connect protocol's streams: a byte of flags, a 32-bit length, and a message. */
#pragma once

#include "base/buffer.h"

enum connect_flag { CONNECT_COMPRESSED = 1, CONNECT_END = 2 };

/* Reads the request of a call that streams its answer, which is exactly one plain frame. */
int connect_read_request(struct cursor body, struct cursor *message, cordon_error *error);
void connect_put_frame(struct buffer *out, uint8_t flags, const char *message);
