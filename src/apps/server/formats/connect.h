/* The framing of the Connect protocol's streams: a byte of flags, a 32-bit length, and a message. */
#pragma once

#include "base/buffer.h"

enum connect_flag { CONNECT_COMPRESSED = 1, CONNECT_END = 2 };

struct connect_frame {
    struct cursor message;
    bool is_compressed;
};

/* Reads the request of a call that streams its answer, which is exactly one frame. */
int connect_read_request(struct cursor body, struct connect_frame *frame, cordon_error *error);
/* For a request that is a stream. Returns 1, or 0 with `input` as it was while the frame is not whole. */
int connect_next_frame(struct cursor *input, size_t max_bytes, struct connect_frame *frame, cordon_error *error);
void connect_put_frame(struct buffer *out, uint8_t flags, struct cursor message);
