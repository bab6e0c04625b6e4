#include "apps/server/connect.h"

#include <inttypes.h>
#include <string.h>

int connect_read_request(struct cursor body, struct cursor *message, cordon_error *error)
{
    uint8_t flags = cursor_u8(&body);
    uint32_t size = cursor_u32(&body);
    if (body.failed)
        return fail(error, CORDON_ERROR_INVALID, "the body is shorter than a frame's header of 5 bytes");
    if (flags == CONNECT_COMPRESSED)
        return fail(error, CORDON_ERROR_INVALID, "compressed frames are not supported");
    if (flags != 0)
        return fail(error, CORDON_ERROR_INVALID, "the frame has the flags 0x%02x, where a request has none", flags);
    if (size != body.left)
        return fail(error, CORDON_ERROR_INVALID, "the frame announces %" PRIu32 " bytes, and %zu follow", size,
                    body.left);
    *message = body;
    return 0;
}

void connect_put_frame(struct buffer *out, uint8_t flags, const char *message)
{
    buffer_put_u8(out, flags);
    buffer_put_u32(out, (uint32_t)strlen(message));
    buffer_add_text(out, message);
}
