#include "protocol/tunnel_checkpoint.h"

#include "base/scope.h"
#include "os/wait.h"
#include "protocol/channel.h"
#include "protocol/tunnel_state.h"

bool tunnel_checkpoint_is_ready(const struct tunnel *tunnel)
{
    for (const struct waiting *waiting = tunnel->inward.first; waiting; waiting = waiting->next)
        if (waiting->message.fd_count)
            return false;
    return tunnel->local && channel_is_idle(tunnel->local) && !tunnel->settling.link && !tunnel->outward.first &&
           !wait_ready(tunnel->from.fd, POLLIN, 0);
}

uint64_t tunnel_checkpoint_received_bytes(const struct tunnel *tunnel)
{
    return tunnel->received_bytes + wait_ready(tunnel->from.fd, POLLIN, 0);
}

/* The newest, since an id is used again. */
static struct stream *find(const struct tunnel *tunnel, struct stream_origin origin)
{
    uint64_t subject = message_subject(&(struct message){ .type = origin.range, .id = origin.id });
    struct stream *stream = tunnel->streams.first;
    while (stream && (stream->subject != subject || stream->position != origin.position ||
                      ((stream->number & STREAM_OF_PEER) != 0) != origin.is_peers))
        stream = stream->next;
    return stream;
}

int64_t tunnel_checkpoint_delivered_bytes(const struct tunnel *tunnel, struct stream_origin origin)
{
    const struct stream *stream = find(tunnel, origin);
    return stream ? (int64_t)stream->written : -1;
}

static void put_stream(const struct stream *stream, struct buffer *out)
{
    buffer_put_u32(out, stream->number);
    buffer_put_u64(out, stream->subject);
    buffer_put_u8(out, stream->position);
    buffer_put_u8(out, stream->sending);
    buffer_put_u64(out, stream->sent);
    buffer_put_u64(out, stream->may_send);
    buffer_put_u8(out, stream->receiving);
    buffer_put_u8(out, stream->end_arrived);
    buffer_put_u64(out, stream->written);
    buffer_put_u64(out, stream->credited);
    buffer_put_u64(out, stream->may_receive);
    buffer_put_u32(out, stream->window_bytes);
    buffer_put_sized(out, stream->held.size ? stream->held.data + stream->held_offset : "",
                     stream->held.size - stream->held_offset);
}

static void add_sized(struct buffer *to, struct cursor *saved)
{
    struct cursor bytes = cursor_sized(saved);
    if (bytes.left)
        buffer_add(to, bytes.at, bytes.left);
    saved->failed |= to->failed;
}

static int get_stream(struct tunnel_streams *streams, struct cursor *saved, cordon_error *error)
{
    int status = tunnel_streams_add(streams, cursor_u32(saved), -1, 0, error);
    if (status < 0)
        return status;
    struct stream *stream = streams->first;
    stream->subject = cursor_u64(saved);
    stream->position = cursor_u8(saved);
    stream->sending = cursor_u8(saved);
    stream->sent = cursor_u64(saved);
    stream->may_send = cursor_u64(saved);
    stream->receiving = cursor_u8(saved);
    stream->end_arrived = cursor_u8(saved);
    stream->written = cursor_u64(saved);
    stream->credited = cursor_u64(saved);
    stream->may_receive = cursor_u64(saved);
    stream->window_bytes = cursor_u32(saved);
    streams->growth_bytes += stream->window_bytes - STREAM_FIRST_WINDOW_BYTES;
    add_sized(&stream->held, saved);
    return 0;
}

static const struct stream *stream_at(const struct tunnel *tunnel, size_t index)
{
    const struct stream *stream = tunnel->streams.first;
    while (index--)
        stream = stream->next;
    return stream;
}

/* What has been read but not delivered goes back into frames: the messages that wait, and the streams that were opened
 * for a message which has yet to come. */
static void put_input(const struct tunnel *tunnel, size_t stream_count, struct buffer *out)
{
    AUTO(buffer_free) struct buffer frames = { 0 };
    for (const struct waiting *waiting = tunnel->inward.first; waiting; waiting = waiting->next)
        message_encode(&waiting->message, NULL, &frames, NULL);
    for (size_t i = stream_count; i-- > 0;) {
        const struct stream *stream = stream_at(tunnel, i);
        uint8_t access = (stream->receiving ? STREAM_READABLE : 0) | (stream->sending ? STREAM_WRITABLE : 0);
        struct message opening = { stream->number & ~STREAM_OF_PEER, TUNNEL_OPEN, .body = cursor_over(&access, 1) };
        if (stream->subject == STREAM_NO_SUBJECT)
            message_encode(&opening, NULL, &frames, NULL);
    }
    if (tunnel->input.size)
        buffer_add(&frames, tunnel->input.data, tunnel->input.size);
    buffer_put_sized(out, frames.data, frames.size);
    out->failed |= frames.failed;
}

void tunnel_checkpoint_put(const struct tunnel *tunnel, struct buffer *out)
{
    size_t count = 0;
    for (const struct stream *stream = tunnel->streams.first; stream; stream = stream->next)
        count++;
    buffer_put_u32(out, tunnel->streams.last_number);
    buffer_put_sized(out, tunnel->output.data, tunnel->output.size);
    put_input(tunnel, count, out);
    for (size_t i = count; i-- > 0;) { /* oldest first, which keeps their order */
        const struct stream *stream = stream_at(tunnel, i);
        if (stream->subject == STREAM_NO_SUBJECT)
            continue;
        buffer_put_u8(out, true);
        put_stream(stream, out);
    }
    buffer_put_u8(out, false);
}

int tunnel_checkpoint_get(struct tunnel *tunnel, struct cursor *saved, cordon_error *error)
{
    int status = 0;
    tunnel->streams.last_number = cursor_u32(saved);
    add_sized(&tunnel->output, saved);
    add_sized(&tunnel->input, saved);
    while (status == 0 && cursor_u8(saved))
        status = get_stream(&tunnel->streams, saved, error);
    return status;
}

void tunnel_checkpoint_take_up(struct tunnel *tunnel, struct stream_origin origin, int fd)
{
    struct stream *stream = find(tunnel, origin);
    if (stream && stream->end.fd < 0)
        pump_end_open(&stream->end, fd, stream->end.watch.ready, stream);
    else
        close(fd);
}

void tunnel_checkpoint_end_the_rest(struct tunnel *tunnel)
{
    for (struct stream *stream = tunnel->streams.first; stream; stream = stream->next)
        if (stream->end.fd < 0)
            tunnel_streams_end(stream);
}
