#include "providers/kubernetes/resumable_stream.h"

#include "base/scope.h"
#include "os/file.h"
#include "providers/kubernetes/pod.h"

#include <sys/socket.h>

enum { PIECE_BYTES = 64 << 10, OUTPUT_BYTES = 2 * PIECE_BYTES, ACK_STEP_BYTES = STREAM_WINDOW_BYTES / 4 };

static void put_frame(struct resumable_stream *stream, enum resumable_frame type, size_t substream, const void *bytes,
                      size_t size)
{
    const struct message frame = { .type = type, .id = (uint32_t)substream, .body = cursor_over(bytes, size) };
    message_encode(&frame, NULL, &stream->output, &stream->failure);
}

static void put_ack(struct resumable_stream *stream, struct substream *substream)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    substream->reported = substream->received - substream->inbox.size;
    buffer_put_u64(&body, substream->reported);
    put_frame(stream, STREAM_ACK, (size_t)(substream - stream->substreams), body.data, body.size);
}

static bool has_unsent(const struct substream *substream)
{
    return substream->sent < substream->acked + substream->kept.size || (substream->drained && !substream->end_sent);
}

static void put_unsent(struct resumable_stream *stream, struct substream *substream)
{
    size_t number = (size_t)(substream - stream->substreams);
    size_t offset = (size_t)(substream->sent - substream->acked);
    size_t size = substream->kept.size - offset < PIECE_BYTES ? substream->kept.size - offset : PIECE_BYTES;
    if (size)
        put_frame(stream, STREAM_DATA, number, substream->kept.data + offset, size);
    else
        put_frame(stream, STREAM_END, number, "", 0);
    substream->sent += size;
    substream->end_sent = size == 0;
}

/* Returns whether there is more to say. */
static bool fill_output(struct resumable_stream *stream)
{
    bool more = false;
    bool has_room = stream->output.size < OUTPUT_BYTES;
    for (struct substream *substream = stream->substreams;
         stream->established && substream < stream->substreams + stream->substream_count; substream++) {
        if (has_room && substream->received - substream->inbox.size - substream->reported >= ACK_STEP_BYTES)
            put_ack(stream, substream);
        if (has_room && has_unsent(substream))
            put_unsent(stream, substream);
        more |= has_unsent(substream) || !has_room;
    }
    return more;
}

/* What a reader that has gone did not take is dropped. */
static void pass_on(struct substream *substream)
{
    ssize_t taken =
        substream->inbox.size ? send(substream->socket, substream->inbox.data, substream->inbox.size, MSG_NOSIGNAL) : 0;
    if (taken > 0 || (taken < 0 && errno != EAGAIN && errno != EINTR))
        buffer_drop_front(&substream->inbox, taken < 0 ? substream->inbox.size : (size_t)taken);
    if (substream->ended && !substream->inbox.size && !substream->shut) {
        shutdown(substream->socket, SHUT_WR);
        substream->shut = true;
    }
    bool reads = !substream->drained && substream->kept.size < STREAM_WINDOW_BYTES;
    watch_set(substream->stream->loop, &substream->watch, substream->socket,
              (short)((reads ? POLLIN : 0) | (substream->inbox.size ? POLLOUT : 0)));
}

static void advance(struct resumable_stream *stream)
{
    for (size_t i = 0; i < stream->substream_count; i++)
        pass_on(&stream->substreams[i]);
    if (!stream->attached)
        return;
    bool more = fill_output(stream);
    ssize_t taken = stream->output.size ? write(stream->out, stream->output.data, stream->output.size) : 0;
    if (stream->failure.code || (taken < 0 && errno != EAGAIN && errno != EINTR)) {
        resumable_stream_detach(stream);
        return;
    }
    if (taken > 0)
        buffer_drop_front(&stream->output, (size_t)taken);
    watch_set(stream->loop, &stream->out_watch, stream->out, more || stream->output.size ? POLLOUT : 0);
}

static int take_hello(struct resumable_stream *stream, struct cursor *body)
{
    uint32_t version = cursor_u32(body);
    if (version != POD_VERSION)
        return fail(
            &stream->failure, CORDON_ERROR_PROTOCOL,
            "the image named by guest_image speaks version %u, and this Cordon version %d: build the image again",
            version, POD_VERSION);
    for (struct substream *substream = stream->substreams; substream < stream->substreams + stream->substream_count;
         substream++) {
        uint64_t received = cursor_u64(body);
        if (received < substream->acked || received - substream->acked > substream->kept.size)
            return -1;
        substream->sent = received;
        substream->end_sent = false;
        put_ack(stream, substream); /* the last may have been lost with its wire */
    }
    stream->established = !body->failed;
    return body->failed ? -1 : 0;
}

static int take_ack(struct substream *substream, struct cursor *body)
{
    uint64_t acked = cursor_u64(body);
    if (body->failed || acked < substream->acked || acked > substream->sent)
        return -1;
    if (acked > substream->acked)
        buffer_drop_front(&substream->kept, (size_t)(acked - substream->acked));
    substream->acked = acked;
    return 0;
}

static int take_data(struct substream *substream, const struct cursor *body)
{
    if (substream->ended || substream->inbox.size + body->left > STREAM_WINDOW_BYTES)
        return -1;
    buffer_add(&substream->inbox, body->at, body->left);
    substream->received += body->left;
    return substream->inbox.failed ? fail_memory(&substream->stream->failure) : 0;
}

static int take_frame(struct resumable_stream *stream, struct message *frame)
{
    if (!stream->established)
        return frame->type == STREAM_HELLO ? take_hello(stream, &frame->body) : -1;
    if (frame->id >= stream->substream_count)
        return -1;
    struct substream *substream = &stream->substreams[frame->id];
    switch (frame->type) {
    case STREAM_DATA:
        return take_data(substream, &frame->body);
    case STREAM_ACK:
        return take_ack(substream, &frame->body);
    case STREAM_END:
        substream->ended = true;
        return 0;
    default:
        return -1;
    }
}

static int take_frames(struct resumable_stream *stream)
{
    size_t used = 0;
    while (stream->input.size - used >= MESSAGE_HEADER_BYTES) {
        struct message frame;
        int size = message_decode_header(stream->input.data + used, &frame, NULL);
        if (size < 0 || size > PIECE_BYTES)
            return -1;
        if (stream->input.size - used - MESSAGE_HEADER_BYTES < (size_t)size)
            break;
        frame.body = cursor_over(stream->input.data + used + MESSAGE_HEADER_BYTES, (size_t)size);
        used += MESSAGE_HEADER_BYTES + (size_t)size;
        if (take_frame(stream, &frame) < 0)
            return -1;
    }
    buffer_drop_front(&stream->input, used);
    return 0;
}

/* Returns 0 at the end of the stream, for whatever cause, and -1 if nothing is there yet. */
static int read_piece(struct resumable_stream *stream, int fd, struct buffer *into, size_t most)
{
    char *room = buffer_reserve(into, most);
    if (!room) {
        (void)fail_memory(&stream->failure);
        return 0;
    }
    ssize_t got = read(fd, room, most);
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? -1 : 0;
    buffer_commit(into, (size_t)got);
    return (int)got;
}

static void on_wire_readable(void *owner, short revents)
{
    struct resumable_stream *stream = owner;
    (void)revents;
    int got = read_piece(stream, stream->in, &stream->input, PIECE_BYTES);
    stream->missed_keepalives = 0;
    if (got > 0 && take_frames(stream) < 0 && !stream->failure.code)
        error_set(&stream->failure, CORDON_ERROR_PROTOCOL, "the pod's stream is malformed");
    if (got == 0)
        resumable_stream_detach(stream);
    advance(stream);
}

static void on_wire_writable(void *owner, short revents)
{
    (void)revents;
    advance(owner);
}

static void on_substream(void *owner, short revents)
{
    struct substream *substream = owner;
    size_t room = STREAM_WINDOW_BYTES - substream->kept.size;
    if ((revents & ~POLLOUT) && room && !substream->drained)
        substream->drained = !read_piece(substream->stream, substream->socket, &substream->kept,
                                         room < PIECE_BYTES ? room : PIECE_BYTES);
    advance(substream->stream);
}

/* Keep-alives are counted, and not time, so that an end which was itself held up does not blame the wire. */
static void on_keepalive(void *owner)
{
    struct resumable_stream *stream = owner;
    if (stream->established && ++stream->missed_keepalives > STREAM_MAX_MISSED_KEEPALIVES) {
        resumable_stream_detach(stream);
        return;
    }
    for (size_t i = 0; stream->established && stream->output.size < OUTPUT_BYTES && i < stream->substream_count; i++)
        put_ack(stream, &stream->substreams[i]);
    timer_start(stream->loop, &stream->keepalive, STREAM_KEEPALIVE_MS);
    advance(stream);
}

void resumable_stream_open(struct resumable_stream *stream, struct loop *loop, const int *sockets, size_t count)
{
    *stream = (struct resumable_stream){ .loop = loop, .substream_count = count, .in = -1, .out = -1 };
    stream->in_watch = (struct watch){ .ready = on_wire_readable, .owner = stream };
    stream->out_watch = (struct watch){ .ready = on_wire_writable, .owner = stream };
    stream->keepalive = (struct timer){ .due = on_keepalive, .owner = stream };
    for (size_t i = 0; i < count; i++) {
        struct substream *substream = &stream->substreams[i];
        *substream = (struct substream){ .stream = stream,
                                         .socket = sockets[i],
                                         .watch = { .ready = on_substream, .owner = substream } };
        if (set_nonblocking(substream->socket) < 0)
            error_set_errno(&stream->failure, "use a socket for the pod's stream");
    }
    advance(stream);
}

void resumable_stream_attach(struct resumable_stream *stream, int in, int out)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    resumable_stream_detach(stream);
    stream->in = in;
    stream->out = out;
    stream->attached = true;
    if (set_nonblocking(in) < 0 || set_nonblocking(out) < 0) {
        resumable_stream_detach(stream);
        return;
    }
    buffer_put_u32(&body, POD_VERSION);
    for (size_t i = 0; i < stream->substream_count; i++)
        buffer_put_u64(&body, stream->substreams[i].received);
    put_frame(stream, STREAM_HELLO, 0, body.data, body.size);
    watch_set(stream->loop, &stream->in_watch, in, POLLIN);
    timer_start(stream->loop, &stream->keepalive, STREAM_KEEPALIVE_MS);
    advance(stream);
}

void resumable_stream_detach(struct resumable_stream *stream)
{
    watch_stop(&stream->in_watch);
    watch_stop(&stream->out_watch);
    timer_stop(&stream->keepalive);
    close_fd(&stream->in);
    close_fd(&stream->out);
    buffer_free(&stream->input);
    buffer_free(&stream->output);
    stream->attached = stream->established = false;
    stream->missed_keepalives = 0;
}

bool resumable_stream_finished(const struct resumable_stream *stream)
{
    for (size_t i = 0; i < stream->substream_count; i++)
        if (!stream->substreams[i].end_sent || !stream->substreams[i].shut)
            return false;
    return stream->output.size == 0;
}

void resumable_stream_close(struct resumable_stream *stream)
{
    resumable_stream_detach(stream);
    for (struct substream *substream = stream->substreams; substream < stream->substreams + stream->substream_count;
         substream++) {
        watch_stop(&substream->watch);
        close_fd(&substream->socket);
        buffer_free(&substream->kept);
        buffer_free(&substream->inbox);
    }
    stream->substream_count = 0;
}
