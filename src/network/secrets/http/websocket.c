#include "network/secrets/http/websocket.h"

#include "base/scope.h"

enum { FLAG_FINAL = 0x80, FLAGS_RESERVED = 0x70, FLAG_CONTROL = 0x08, FLAG_MASKED = 0x80 };
enum { LENGTH_OF_16_BITS = 126, LENGTH_OF_64_BITS = 127, MAX_WAITING_BYTES = 256 * 1024 };

struct frame {
    uint8_t flags, short_length;
    size_t start_bytes; /* the header's, and for a control frame the payload's too */
    uint64_t data_bytes;
};

/* False if more is needed. */
static bool read_frame(struct cursor *bytes, struct frame *frame)
{
    size_t size = bytes->left;
    frame->flags = cursor_u8(bytes);
    frame->data_bytes = frame->short_length = cursor_u8(bytes);
    if (frame->short_length == LENGTH_OF_16_BITS)
        frame->data_bytes = cursor_u16(bytes);
    else if (frame->short_length == LENGTH_OF_64_BITS)
        frame->data_bytes = cursor_u64(bytes);
    else if (frame->flags & FLAG_CONTROL) {
        cursor_bytes(bytes, frame->short_length);
        frame->data_bytes = 0;
    }
    frame->start_bytes = size - bytes->left;
    return !bytes->failed;
}

static void send_cleared(struct websocket *websocket)
{
    struct cursor headers = cursor_over(websocket->headers.data, websocket->headers.size);
    struct cursor cleared = cursor_over(websocket->cleared.data, websocket->cleared.size);
    websocket->out->failed |= websocket->headers.failed || websocket->cleared.failed;
    while (!websocket->out->failed && (websocket->unsent_bytes ? cleared.left : headers.left)) {
        const uint8_t *start = headers.at;
        struct frame frame;
        if (websocket->unsent_bytes) {
            size_t size = websocket->unsent_bytes < cleared.left ? (size_t)websocket->unsent_bytes : cleared.left;
            buffer_add(websocket->out, cursor_bytes(&cleared, size), size);
            websocket->unsent_bytes -= size;
        } else if (read_frame(&headers, &frame)) {
            buffer_add(websocket->out, start, frame.start_bytes);
            websocket->unsent_bytes = frame.data_bytes;
        }
    }
    buffer_drop_front(&websocket->headers, websocket->headers.size - headers.left);
    buffer_drop_front(&websocket->cleared, websocket->cleared.size - cleared.left);
}

static const char *add_to_start(struct websocket *websocket, const char *byte)
{
    enum { CONTROL_HEADER_BYTES = 2 };
    struct buffer *start = &websocket->start;
    struct frame frame;
    buffer_add(start, byte, 1);
    if (start->failed)
        return "out of memory";
    struct cursor bytes = cursor_over(start->data, start->size);
    bool is_whole = read_frame(&bytes, &frame);
    bool is_control = frame.flags & FLAG_CONTROL;
    if ((frame.flags & FLAGS_RESERVED) || (frame.short_length & FLAG_MASKED) ||
        (is_control && frame.short_length >= LENGTH_OF_16_BITS) || websocket->headers.size > MAX_WAITING_BYTES)
        return "a WebSocket frame is malformed, masked or compressed";
    if (!is_whole)
        return NULL;
    size_t header_bytes = is_control ? CONTROL_HEADER_BYTES : start->size;
    buffer_add(&websocket->headers, start->data, header_bytes);
    redactor_copy(websocket->redactor, start->data + header_bytes, start->size - header_bytes, &websocket->headers);
    buffer_truncate(start, 0);
    websocket->unread_bytes = frame.data_bytes;
    websocket->ends_message = !is_control && (frame.flags & FLAG_FINAL);
    return NULL;
}

const char *websocket_add(struct websocket *websocket, const char *bytes, size_t size)
{
    const char *refusal = NULL;
    for (size_t taken; size && !refusal; bytes += taken, size -= taken) {
        if (websocket->unread_bytes) {
            taken = websocket->unread_bytes < size ? (size_t)websocket->unread_bytes : size;
            redactor_feed(websocket->redactor, bytes, taken, &websocket->cleared);
            websocket->unread_bytes -= taken;
        } else {
            taken = 1;
            refusal = add_to_start(websocket, bytes);
        }
        if (websocket->ends_message && !websocket->unread_bytes) {
            redactor_end(websocket->redactor, &websocket->cleared);
            websocket->ends_message = false;
        }
    }
    send_cleared(websocket);
    return refusal;
}

void websocket_pause(struct websocket *websocket)
{
    if (websocket->unread_bytes)
        return;
    redactor_pause(websocket->redactor, &websocket->cleared);
    send_cleared(websocket);
}

void websocket_free(struct websocket *websocket)
{
    buffer_free(&websocket->start);
    buffer_free(&websocket->headers);
    buffer_free(&websocket->cleared);
}
