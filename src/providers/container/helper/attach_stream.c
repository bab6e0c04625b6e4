#include "providers/container/helper/attach_stream.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/container/engine.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum { STDOUT_FRAME = 1 };
enum step { STEP_ENDED = -1, STEP_STUCK, STEP_MOVED };

static bool is_empty(const struct attach_chunk *chunk)
{
    return chunk->offset == chunk->size;
}

/* Leaves just stdout's bytes in the chunk. A header is the stream's number, three zeros and a size. */
static void unframe(struct attach_stream *stream, struct cursor input)
{
    struct attach_chunk *out = &stream->outward;
    out->size = out->offset = 0;
    while (input.left) {
        if (!stream->frame_left) {
            stream->header[stream->header_size++] = cursor_u8(&input);
            stream->header_size %= ATTACH_FRAME_HEADER_BYTES;
            struct cursor size = cursor_over(stream->header + 4, 4);
            stream->frame_left = stream->header_size ? 0 : cursor_u32(&size);
            continue;
        }
        size_t size = input.left < stream->frame_left ? input.left : stream->frame_left;
        const char *bytes = cursor_bytes(&input, size);
        stream->frame_left -= (uint32_t)size;
        if (stream->header[0] == STDOUT_FRAME) {
            memmove(out->bytes + out->size, bytes, size);
            out->size += size;
        } else {
            size_t used = strlen(stream->stderr_start);
            text_print(stream->stderr_start + used, sizeof(stream->stderr_start) - used, "%.*s", (int)size, bytes);
        }
    }
}

static enum step after_socket_call(ssize_t result)
{
    if (result > 0)
        return STEP_MOVED;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? STEP_STUCK : STEP_ENDED;
}

static enum step move_outward(struct attach_stream *stream)
{
    struct attach_chunk *chunk = &stream->outward;
    if (!is_empty(chunk)) {
        ssize_t sent = send(ENGINE_CHANNEL_FD, chunk->bytes + chunk->offset, chunk->size - chunk->offset, MSG_DONTWAIT);
        chunk->offset += sent > 0 ? (size_t)sent : 0;
        return after_socket_call(sent);
    }
    size_t got = 0;
    CURLcode code = libcurl.easy_recv(stream->attachment, chunk->bytes, sizeof(chunk->bytes), &got);
    if (code != CURLE_OK || got == 0)
        return code == CURLE_AGAIN ? STEP_STUCK : STEP_ENDED;
    unframe(stream, cursor_over(chunk->bytes, got));
    return STEP_MOVED;
}

static enum step move_inward(struct attach_stream *stream)
{
    struct attach_chunk *chunk = &stream->inward;
    if (is_empty(chunk) || stream->input_closed) {
        ssize_t got = recv(ENGINE_CHANNEL_FD, chunk->bytes, sizeof(chunk->bytes), MSG_DONTWAIT);
        chunk->size = got > 0 && !stream->input_closed ? (size_t)got : 0;
        chunk->offset = 0;
        return after_socket_call(got);
    }
    size_t sent = 0;
    CURLcode code =
        libcurl.easy_send(stream->attachment, chunk->bytes + chunk->offset, chunk->size - chunk->offset, &sent);
    if (code == CURLE_AGAIN)
        return STEP_STUCK;
    chunk->offset += sent;
    stream->input_closed = code != CURLE_OK; /* its last output may still be on its way */
    return STEP_MOVED;
}

static struct pollfd wait_on(int fd, bool to_read, bool to_write)
{
    return (struct pollfd){ .fd = to_read || to_write ? fd : -1,
                            .events = (short)((to_read ? POLLIN : 0) | (to_write ? POLLOUT : 0)) };
}

bool attach_stream_relay(struct attach_stream *stream)
{
    curl_socket_t engine = CURL_SOCKET_BAD;
    libcurl.easy_getinfo(stream->attachment, CURLINFO_ACTIVESOCKET, &engine);
    for (;;) {
        enum step outward = move_outward(stream);
        enum step inward = move_inward(stream);
        if (outward == STEP_ENDED || inward == STEP_ENDED)
            return inward != STEP_ENDED;
        /* Only once both are stuck, as TLS may hold bytes that poll cannot see. */
        if (outward == STEP_MOVED || inward == STEP_MOVED)
            continue;
        struct pollfd waits[] = {
            { .fd = HELPER_SOCKET_FD, .events = POLLIN },
            wait_on(engine, is_empty(&stream->outward), !is_empty(&stream->inward)),
            wait_on(ENGINE_CHANNEL_FD, is_empty(&stream->inward), !is_empty(&stream->outward)),
        };
        if ((poll(waits, COUNT_OF(waits), -1) < 0 && errno != EINTR) || waits[0].revents)
            return false;
    }
}
