#include "apps/server/formats/connect.h"

#include <inttypes.h>

enum { HEADER_BYTES = 5 };

static int read_header(struct cursor *input, struct connect_frame *frame, uint32_t *size, cordon_error *error)
{
    uint8_t flags = cursor_u8(input);
    *size = cursor_u32(input);
    frame->is_compressed = flags & CONNECT_COMPRESSED;
    if (input->failed)
        return fail(error, CORDON_ERROR_INVALID, "the body is shorter than a frame's header of %d bytes", HEADER_BYTES);
    if (flags & ~CONNECT_COMPRESSED)
        return fail(error, CORDON_ERROR_INVALID, "the frame has the flags 0x%02x, which are not a request's", flags);
    return 0;
}

int connect_read_request(struct cursor body, struct connect_frame *frame, cordon_error *error)
{
    uint32_t size;
    int status = read_header(&body, frame, &size, error);
    if (status < 0)
        return status;
    if (size != body.left)
        return fail(error, CORDON_ERROR_INVALID, "the frame announces %" PRIu32 " bytes, and %zu follow", size,
                    body.left);
    frame->message = body;
    return 0;
}

int connect_next_frame(struct cursor *input, size_t max_bytes, struct connect_frame *frame, cordon_error *error)
{
    struct cursor rest = *input;
    uint32_t size;
    if (rest.left < HEADER_BYTES)
        return 0;
    int status = read_header(&rest, frame, &size, error);
    if (status < 0)
        return status;
    if (size > max_bytes)
        return fail(error, CORDON_ERROR_LIMIT, "the frame announces %" PRIu32 " bytes, over the limit of %zu", size,
                    max_bytes);
    if (size > rest.left)
        return 0;
    frame->message = cursor_slice(&rest, size);
    *input = rest;
    return 1;
}

void connect_put_frame(struct buffer *out, uint8_t flags, struct cursor message)
{
    buffer_put_u8(out, flags);
    buffer_put_u32(out, (uint32_t)message.left);
    buffer_add(out, message.at, message.left);
}
