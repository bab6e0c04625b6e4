#include "protocol/tunnel_streams.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/wait.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

enum {
    CHUNK_BYTES = 64 << 10,
    SHARE_BYTES = 4 << 10,
    /* A terminal counts only what its line discipline holds, and has less than this in the buffers before that. */
    UNCOUNTED_BYTES = 128 << 10,
};

#define ENDLESS UINT64_MAX

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static size_t held_bytes(const struct stream *stream)
{
    return stream->held.size - stream->held_offset;
}

static struct stream *find(const struct tunnel_streams *streams, uint32_t number)
{
    struct stream *stream = streams->first;
    while (stream && stream->number != number)
        stream = stream->next;
    return stream;
}

static void post(struct tunnel_streams *streams, uint32_t number, uint16_t type, const void *body, size_t size)
{
    struct message frame = { .id = number, .type = type, .body = cursor_over(body, size) };
    message_encode(&frame, NULL, streams->wire, NULL); /* the buffer keeps a failure */
}

static bool has_input(const struct stream *stream)
{
    return wait_ready(stream->end.fd, POLLIN, 0);
}

/* The offset of the last byte that waits in the source now, or a bound on it. */
static uint64_t waiting_until(const struct stream *stream)
{
    int count = 0;
    bool exact = ioctl(stream->end.fd, FIONREAD, &count) == 0 && count >= 0 && !isatty(stream->end.fd);
    return stream->sent + (exact ? (uint64_t)count : UNCOUNTED_BYTES);
}

static bool has_sent(const struct stream *stream, uint64_t offset)
{
    return !stream->sending || stream->sent >= offset || !has_input(stream);
}

static void end_source(struct stream *stream)
{
    if (stream->sending)
        post(stream->streams, stream->number, TUNNEL_END, NULL, 0);
    stream->sending = false;
}

static void quit_sink(struct stream *stream)
{
    if (stream->receiving)
        post(stream->streams, stream->number, TUNNEL_QUIT, NULL, 0);
    stream->receiving = false;
    buffer_free(&stream->held);
    stream->held_offset = 0;
}

void tunnel_streams_end(struct stream *stream)
{
    end_source(stream);
    quit_sink(stream);
}

static size_t sendable_bytes(const struct stream *stream)
{
    return stream->sending ? (size_t)lesser(lesser(stream->may_send, stream->stop_at) - stream->sent, CHUNK_BYTES) : 0;
}

/* Any error counts as the end: a terminal's master gives EIO once its other side has closed. */
static void read_source(struct stream *stream)
{
    char chunk[CHUNK_BYTES];
    size_t wanted = sendable_bytes(stream);
    if (wanted == 0)
        return;
    /* When many are ready in one turn, each still gets a share. */
    if (stream->streams->wire->size >= STREAMS_BUSY_WIRE_BYTES)
        wanted = (size_t)lesser(wanted, SHARE_BYTES);
    ssize_t got = pump_end_read(&stream->end, chunk, wanted);
    if (got > 0) {
        stream->sent += (uint64_t)got;
        post(stream->streams, stream->number, TUNNEL_DATA, chunk, (size_t)got);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_source(stream);
    }
}

/* A window doubles each time its reader has kept up with it, so that only streams in use can hold much memory. */
static void give_credit(struct stream *stream)
{
    struct tunnel_streams *streams = stream->streams;
    uint32_t credit = (uint32_t)(stream->written - stream->credited);
    if (stream->end_arrived || credit < stream->window_bytes / 2)
        return;
    if (!held_bytes(stream) && stream->written > 4 * (uint64_t)stream->window_bytes &&
        stream->window_bytes < STREAM_MAX_WINDOW_BYTES &&
        streams->growth_bytes + stream->window_bytes <= STREAMS_MAX_GROWTH_BYTES) {
        streams->growth_bytes += stream->window_bytes;
        credit += stream->window_bytes;
        stream->window_bytes *= 2;
    }
    stream->credited = stream->written;
    stream->may_receive += credit;
    uint8_t body[] = { (uint8_t)(credit >> 24), (uint8_t)(credit >> 16), (uint8_t)(credit >> 8), (uint8_t)credit };
    post(streams, stream->number, TUNNEL_CREDIT, body, sizeof(body));
}

static void write_held(struct stream *stream)
{
    ssize_t written = pump_end_write(&stream->end, stream->held.data + stream->held_offset, held_bytes(stream));
    if (written < 0) {
        quit_sink(stream);
        return;
    }
    stream->written += (uint64_t)written;
    stream->held_offset += (size_t)written;
    if (stream->held_offset < held_bytes(stream))
        return;
    buffer_drop_front(&stream->held, stream->held_offset);
    stream->held_offset = 0;
    if (stream->held.size == 0)
        buffer_free(&stream->held);
}

static void on_ready(void *owner, short revents)
{
    struct stream *stream = owner;
    if (revents & ~POLLOUT)
        read_source(stream);
    if (revents & (POLLHUP | POLLERR | POLLNVAL))
        quit_sink(stream);
    else if (revents & POLLOUT && held_bytes(stream))
        write_held(stream);
    stream->streams->changed(stream->streams->owner);
}

int tunnel_streams_add(struct tunnel_streams *streams, uint32_t number, int fd, unsigned access, cordon_error *error)
{
    struct stream *stream = malloc(sizeof(*stream));
    if (!stream) {
        close(fd);
        return fail_memory(error);
    }
    *stream = (struct stream){
        .next = streams->first,
        .streams = streams,
        .number = number,
        .subject = STREAM_NO_SUBJECT,
        .sending = access & STREAM_READABLE,
        .may_send = STREAM_FIRST_WINDOW_BYTES,
        .stop_at = ENDLESS,
        .receiving = access & STREAM_WRITABLE,
        .may_receive = STREAM_FIRST_WINDOW_BYTES,
        .window_bytes = STREAM_FIRST_WINDOW_BYTES,
    };
    pump_end_open(&stream->end, fd, on_ready, stream);
    streams->first = stream;
    streams->accepted += (number & STREAM_OF_PEER) != 0;
    return 0;
}

static void discard(struct tunnel_streams *streams, struct stream **link)
{
    struct stream *stream = *link;
    *link = stream->next;
    streams->accepted -= (stream->number & STREAM_OF_PEER) != 0;
    streams->growth_bytes -= stream->window_bytes - STREAM_FIRST_WINDOW_BYTES;
    watch_stop(&stream->end.watch);
    timer_stop(&stream->drain_timer);
    close_fd(&stream->end.fd);
    buffer_free(&stream->held);
    free(stream);
}

int tunnel_streams_export(struct tunnel_streams *streams, int fd, int wanted_mode, uint64_t subject,
                          cordon_error *error)
{
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    bool narrowed = mode == O_RDWR && wanted_mode != O_RDWR;
    if (narrowed)
        mode = wanted_mode;
    uint8_t access = (mode == O_WRONLY ? 0 : STREAM_READABLE) | (mode == O_RDONLY ? 0 : STREAM_WRITABLE);
    do
        streams->last_number = (streams->last_number + 1) & ~STREAM_OF_PEER;
    while (find(streams, streams->last_number));
    int status = tunnel_streams_add(streams, streams->last_number, fd, access, error);
    if (status < 0)
        return status;
    streams->first->subject = subject;
    streams->first->half_closed = narrowed; /* the other direction is somebody else's */
    streams->first->catches_keys = streams->key_pressed && isatty(fd);
    post(streams, streams->last_number, TUNNEL_OPEN, &access, 1);
    return 0;
}

int tunnel_streams_accept(struct tunnel_streams *streams, struct message *frame, cordon_error *error)
{
    unsigned access = cursor_u8(&frame->body);
    uint32_t number = frame->id | STREAM_OF_PEER;
    bool two_way = access == (STREAM_READABLE | STREAM_WRITABLE);
    if ((!two_way && access != STREAM_READABLE && access != STREAM_WRITABLE) || number == frame->id ||
        find(streams, number))
        return fail(error, CORDON_ERROR_PROTOCOL, "a stream was opened wrongly");
    int ends[2];
    if ((two_way ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) : pipe2(ends, O_CLOEXEC)) < 0)
        return fail_errno(error, "make a stand-in for a stream");
    AUTO_CLOSE int stand_in = ends[access == STREAM_WRITABLE];
    int own = ends[access != STREAM_WRITABLE];
    set_nonblocking(own);
    int status = tunnel_streams_add(streams, number, own,
                                    two_way ? access : access ^ (STREAM_READABLE | STREAM_WRITABLE), error);
    if (status < 0)
        return status;
    if (streams->accepted > STREAMS_MAX_ACCEPTED) {
        tunnel_streams_end(streams->first);
        discard(streams, &streams->first);
    }
    return take_fd(&stand_in);
}

void tunnel_streams_assign(struct tunnel_streams *streams, uint64_t subject)
{
    for (struct stream *stream = streams->first; stream; stream = stream->next)
        if (stream->subject == STREAM_NO_SUBJECT)
            stream->subject = subject;
}

static int deliver(struct stream *stream, struct cursor data, cordon_error *error)
{
    ssize_t written = held_bytes(stream) ? 0 : pump_end_write(&stream->end, (const char *)data.at, data.left);
    if (written < 0) {
        quit_sink(stream);
        return 0;
    }
    stream->written += (uint64_t)written;
    if ((size_t)written < data.left)
        buffer_add(&stream->held, data.at + written, data.left - (size_t)written);
    return stream->held.failed ? fail_memory(error) : 0;
}

static int signal_of_key(const struct termios *modes, uint8_t key)
{
    if (key == _POSIX_VDISABLE)
        return 0;
    if (key == modes->c_cc[VINTR])
        return SIGINT;
    if (key == modes->c_cc[VQUIT])
        return SIGQUIT;
    return key == modes->c_cc[VSUSP] ? SIGTSTP : 0;
}

static int deliver_keys(struct stream *stream, struct cursor keys, const struct termios *modes, cordon_error *error)
{
    int status = 0;
    while (status == 0 && keys.left && stream->receiving) {
        struct cursor key = cursor_slice(&keys, 1);
        int signal_number = signal_of_key(modes, key.at[0]);
        if (signal_number) {
            stream->written++; /* so that its credit is given back */
            stream->streams->key_pressed(stream->streams->key_owner, (uint32_t)stream->subject, signal_number);
        } else {
            status = deliver(stream, key, error);
        }
    }
    return status;
}

static int take_data(struct stream *stream, struct cursor data, cordon_error *error)
{
    struct termios modes;
    if (stream->end_arrived || data.left > stream->may_receive - stream->written - held_bytes(stream))
        return fail(error, CORDON_ERROR_PROTOCOL, "a stream was sent more than it had room for");
    if (stream->catches_keys && tcgetattr(stream->end.fd, &modes) == 0 && modes.c_lflag & ISIG)
        return deliver_keys(stream, data, &modes, error);
    return deliver(stream, data, error);
}

int tunnel_streams_handle(struct tunnel_streams *streams, struct message *frame, cordon_error *error)
{
    if (frame->type < TUNNEL_DATA || frame->type > TUNNEL_QUIT)
        return fail(error, CORDON_ERROR_PROTOCOL, "a frame of type %u is not the tunnel's", frame->type);
    /* Frames for a stream that has closed here were already on their way. */
    struct stream *stream = find(streams, frame->id ^ STREAM_OF_PEER);
    if (!stream)
        return 0;
    if (frame->type == TUNNEL_DATA && stream->receiving)
        return take_data(stream, frame->body, error);
    if (frame->type == TUNNEL_CREDIT)
        stream->may_send = lesser(stream->may_send + cursor_u32(&frame->body), stream->sent + UINT32_MAX);
    stream->end_arrived |= frame->type == TUNNEL_END;
    stream->sending &= frame->type != TUNNEL_QUIT;
    return 0;
}

int tunnel_streams_mark(const struct tunnel_streams *streams, uint64_t subject, struct marks *marks,
                        cordon_error *error)
{
    for (const struct stream *stream = streams->first; stream; stream = stream->next) {
        if (stream->subject != subject || (marks->incoming ? !held_bytes(stream) : !stream->sending))
            continue;
        struct mark *mark = array_append(&marks->items, &marks->count, sizeof(*mark));
        if (!mark)
            return fail_memory(error);
        mark->number = stream->number;
        mark->offset = marks->incoming ? stream->written + held_bytes(stream) : waiting_until(stream);
    }
    return 0;
}

bool tunnel_streams_passed(const struct tunnel_streams *streams, const struct marks *marks)
{
    for (size_t i = 0; i < marks->count; i++) {
        const struct stream *stream = find(streams, marks->items[i].number);
        uint64_t offset = marks->items[i].offset;
        if (stream && (marks->incoming ? stream->receiving && stream->written < offset : !has_sent(stream, offset)))
            return false;
    }
    return true;
}

static void on_drain_timeout(void *owner)
{
    struct stream *stream = owner;
    if (held_bytes(stream))
        quit_sink(stream);
    stream->streams->changed(stream->streams->owner);
}

void tunnel_streams_set_drain_timeout(struct tunnel_streams *streams, uint64_t subject, uint64_t timeout_ms)
{
    for (struct stream *stream = streams->first; stream; stream = stream->next) {
        if (stream->subject != subject || stream->drain_timer.due)
            continue;
        stream->drain_timer = (struct timer){ .due = on_drain_timeout, .owner = stream };
        timer_start(streams->loop, &stream->drain_timer, timeout_ms);
    }
}

void tunnel_streams_quit_sinks(struct tunnel_streams *streams, uint64_t subject)
{
    for (struct stream *stream = streams->first; stream; stream = stream->next)
        if (stream->subject == subject)
            quit_sink(stream);
    streams->changed(streams->owner);
}

void tunnel_streams_finish_sending(struct tunnel_streams *streams)
{
    for (struct stream *stream = streams->first; stream; stream = stream->next) {
        quit_sink(stream);
        if (stream->sending && stream->stop_at == ENDLESS)
            stream->stop_at = waiting_until(stream);
    }
}

void tunnel_streams_finish_receiving(struct tunnel_streams *streams)
{
    for (struct stream *stream = streams->first; stream; stream = stream->next) {
        stream->sending = false;
        stream->end_arrived = true;
    }
}

static void watch(struct stream *stream)
{
    struct tunnel_streams *streams = stream->streams;
    int events = sendable_bytes(stream) && streams->wire->size < STREAMS_BUSY_WIRE_BYTES ? POLLIN : 0;
    if (stream->receiving)
        events |= held_bytes(stream) ? POLLOUT : POLLHUP;
    watch_set(streams->loop, &stream->end.watch, stream->end.fd, (short)events);
}

/* Returns whether the stream goes on. A socket is shut down only while its other half lives: unlike closing, that
 * would also reach whoever shares it. */
static bool settle(struct stream *stream)
{
    if (stream->stop_at != ENDLESS && has_sent(stream, stream->stop_at))
        end_source(stream);
    if (stream->end_arrived && !held_bytes(stream))
        stream->receiving = false;
    if (stream->receiving)
        give_credit(stream);
    if (stream->sending != stream->receiving && stream->end.is_socket && !stream->half_closed) {
        shutdown(stream->end.fd, stream->sending ? SHUT_WR : SHUT_RD);
        stream->half_closed = true;
    }
    return stream->sending || stream->receiving;
}

void tunnel_streams_settle(struct tunnel_streams *streams)
{
    for (struct stream **link = &streams->first; *link;) {
        if (settle(*link))
            link = &(*link)->next;
        else
            discard(streams, link);
    }
    for (struct stream *stream = streams->first; stream; stream = stream->next)
        watch(stream);
}

void tunnel_streams_free(struct tunnel_streams *streams)
{
    while (streams->first)
        discard(streams, &streams->first);
}
