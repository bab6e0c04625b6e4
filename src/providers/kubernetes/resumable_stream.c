#include "providers/kubernetes/resumable_stream.h"

#include "base/scope.h"
#include "os/file.h"
#include "providers/kubernetes/pod.h"

#include <sys/socket.h>

enum { PIECE_BYTES = 64 << 10, OUTPUT_BYTES = 2 * PIECE_BYTES, ACK_STEP_BYTES = SESSION_WINDOW_BYTES / 4 };

static void put_frame(struct session *session, enum session_frame type, size_t lane, const void *bytes, size_t size)
{
    const struct message frame = { .type = type, .id = (uint32_t)lane, .body = cursor_over(bytes, size) };
    message_encode(&frame, NULL, &session->output, &session->failure);
}

static void put_ack(struct session *session, struct lane *lane)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    lane->reported = lane->received - lane->inbox.size;
    buffer_put_u64(&body, lane->reported);
    put_frame(session, SESSION_ACK, (size_t)(lane - session->lanes), body.data, body.size);
}

static bool has_news(const struct lane *lane)
{
    return lane->sent < lane->acked + lane->kept.size || (lane->drained && !lane->end_sent);
}

static void put_news(struct session *session, struct lane *lane)
{
    size_t number = (size_t)(lane - session->lanes);
    size_t offset = (size_t)(lane->sent - lane->acked);
    size_t size = lane->kept.size - offset < PIECE_BYTES ? lane->kept.size - offset : PIECE_BYTES;
    if (size)
        put_frame(session, SESSION_DATA, number, lane->kept.data + offset, size);
    else
        put_frame(session, SESSION_END, number, "", 0);
    lane->sent += size;
    lane->end_sent = size == 0;
}

/* Returns whether there is more to say. */
static bool fill_output(struct session *session)
{
    bool more = false;
    bool has_room = session->output.size < OUTPUT_BYTES;
    for (struct lane *lane = session->lanes; session->greeted && lane < session->lanes + session->lane_count; lane++) {
        if (has_room && lane->received - lane->inbox.size - lane->reported >= ACK_STEP_BYTES)
            put_ack(session, lane);
        if (has_room && has_news(lane))
            put_news(session, lane);
        more |= has_news(lane) || !has_room;
    }
    return more;
}

/* What a reader that has gone did not take is dropped. */
static void pass_on(struct lane *lane)
{
    ssize_t taken = lane->inbox.size ? send(lane->socket, lane->inbox.data, lane->inbox.size, MSG_NOSIGNAL) : 0;
    if (taken > 0 || (taken < 0 && errno != EAGAIN && errno != EINTR))
        buffer_drop_front(&lane->inbox, taken < 0 ? lane->inbox.size : (size_t)taken);
    if (lane->ended && !lane->inbox.size && !lane->shut) {
        shutdown(lane->socket, SHUT_WR);
        lane->shut = true;
    }
    bool reads = !lane->drained && lane->kept.size < SESSION_WINDOW_BYTES;
    watch_set(lane->session->loop, &lane->watch, lane->socket,
              (short)((reads ? POLLIN : 0) | (lane->inbox.size ? POLLOUT : 0)));
}

static void advance(struct session *session)
{
    for (size_t i = 0; i < session->lane_count; i++)
        pass_on(&session->lanes[i]);
    if (!session->attached)
        return;
    bool more = fill_output(session);
    ssize_t taken = session->output.size ? write(session->out, session->output.data, session->output.size) : 0;
    if (session->failure.code || (taken < 0 && errno != EAGAIN && errno != EINTR)) {
        session_detach(session);
        return;
    }
    if (taken > 0)
        buffer_drop_front(&session->output, (size_t)taken);
    watch_set(session->loop, &session->out_watch, session->out, more || session->output.size ? POLLOUT : 0);
}

static int take_hello(struct session *session, struct cursor *body)
{
    uint32_t version = cursor_u32(body);
    if (version != POD_VERSION)
        return fail(&session->failure, CORDON_ERROR_PROTOCOL,
                    "the guest image speaks version %u, and this Cordon version %d: build the image again", version,
                    POD_VERSION);
    for (struct lane *lane = session->lanes; lane < session->lanes + session->lane_count; lane++) {
        uint64_t received = cursor_u64(body);
        if (received < lane->acked || received - lane->acked > lane->kept.size)
            return -1;
        lane->sent = received;
        lane->end_sent = false;
        put_ack(session, lane); /* the last may have been lost with its wire */
    }
    session->greeted = !body->failed;
    return body->failed ? -1 : 0;
}

static int take_ack(struct lane *lane, struct cursor *body)
{
    uint64_t acked = cursor_u64(body);
    if (body->failed || acked < lane->acked || acked > lane->sent)
        return -1;
    if (acked > lane->acked)
        buffer_drop_front(&lane->kept, (size_t)(acked - lane->acked));
    lane->acked = acked;
    return 0;
}

static int take_data(struct lane *lane, const struct cursor *body)
{
    if (lane->ended || lane->inbox.size + body->left > SESSION_WINDOW_BYTES)
        return -1;
    buffer_add(&lane->inbox, body->at, body->left);
    lane->received += body->left;
    return lane->inbox.failed ? fail_memory(&lane->session->failure) : 0;
}

static int take_frame(struct session *session, struct message *frame)
{
    if (!session->greeted)
        return frame->type == SESSION_HELLO ? take_hello(session, &frame->body) : -1;
    if (frame->id >= session->lane_count)
        return -1;
    struct lane *lane = &session->lanes[frame->id];
    switch (frame->type) {
    case SESSION_DATA:
        return take_data(lane, &frame->body);
    case SESSION_ACK:
        return take_ack(lane, &frame->body);
    case SESSION_END:
        lane->ended = true;
        return 0;
    default:
        return -1;
    }
}

static int take_frames(struct session *session)
{
    size_t used = 0;
    while (session->input.size - used >= MESSAGE_HEADER_BYTES) {
        struct message frame;
        int size = message_decode_header(session->input.data + used, &frame, NULL);
        if (size < 0 || size > PIECE_BYTES)
            return -1;
        if (session->input.size - used - MESSAGE_HEADER_BYTES < (size_t)size)
            break;
        frame.body = cursor_over(session->input.data + used + MESSAGE_HEADER_BYTES, (size_t)size);
        used += MESSAGE_HEADER_BYTES + (size_t)size;
        if (take_frame(session, &frame) < 0)
            return -1;
    }
    buffer_drop_front(&session->input, used);
    return 0;
}

/* Returns 0 at the end of the stream, for whatever cause, and -1 if nothing is there yet. */
static int read_piece(struct session *session, int fd, struct buffer *into, size_t most)
{
    char *room = buffer_reserve(into, most);
    if (!room) {
        (void)fail_memory(&session->failure);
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
    struct session *session = owner;
    (void)revents;
    int got = read_piece(session, session->in, &session->input, PIECE_BYTES);
    session->silent_pulses = 0;
    if (got > 0 && take_frames(session) < 0 && !session->failure.code)
        error_set(&session->failure, CORDON_ERROR_PROTOCOL, "the pod's stream is malformed");
    if (got == 0)
        session_detach(session);
    advance(session);
}

static void on_wire_writable(void *owner, short revents)
{
    (void)revents;
    advance(owner);
}

static void on_lane(void *owner, short revents)
{
    struct lane *lane = owner;
    size_t room = SESSION_WINDOW_BYTES - lane->kept.size;
    if ((revents & ~POLLOUT) && room && !lane->drained)
        lane->drained = !read_piece(lane->session, lane->socket, &lane->kept, room < PIECE_BYTES ? room : PIECE_BYTES);
    advance(lane->session);
}

/* Pulses are counted, and not time, so that an end which was itself held up does not blame the wire. */
static void on_pulse(void *owner)
{
    struct session *session = owner;
    if (session->greeted && ++session->silent_pulses > SESSION_SILENT_PULSES) {
        session_detach(session);
        return;
    }
    for (size_t i = 0; session->greeted && session->output.size < OUTPUT_BYTES && i < session->lane_count; i++)
        put_ack(session, &session->lanes[i]);
    timer_start(session->loop, &session->pulse, SESSION_PULSE_MS);
    advance(session);
}

void session_open(struct session *session, struct loop *loop, const int *sockets, size_t count)
{
    *session = (struct session){ .loop = loop, .lane_count = count, .in = -1, .out = -1 };
    session->in_watch = (struct watch){ .ready = on_wire_readable, .owner = session };
    session->out_watch = (struct watch){ .ready = on_wire_writable, .owner = session };
    session->pulse = (struct timer){ .due = on_pulse, .owner = session };
    for (size_t i = 0; i < count; i++) {
        struct lane *lane = &session->lanes[i];
        *lane = (struct lane){ .session = session, .socket = sockets[i], .watch = { .ready = on_lane, .owner = lane } };
        if (set_nonblocking(lane->socket) < 0)
            error_set_errno(&session->failure, "use a socket for the pod's stream");
    }
    advance(session);
}

void session_attach(struct session *session, int in, int out)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    session_detach(session);
    session->in = in;
    session->out = out;
    session->attached = true;
    if (set_nonblocking(in) < 0 || set_nonblocking(out) < 0) {
        session_detach(session);
        return;
    }
    buffer_put_u32(&body, POD_VERSION);
    for (size_t i = 0; i < session->lane_count; i++)
        buffer_put_u64(&body, session->lanes[i].received);
    put_frame(session, SESSION_HELLO, 0, body.data, body.size);
    watch_set(session->loop, &session->in_watch, in, POLLIN);
    timer_start(session->loop, &session->pulse, SESSION_PULSE_MS);
    advance(session);
}

void session_detach(struct session *session)
{
    watch_stop(&session->in_watch);
    watch_stop(&session->out_watch);
    timer_stop(&session->pulse);
    close_fd(&session->in);
    close_fd(&session->out);
    buffer_free(&session->input);
    buffer_free(&session->output);
    session->attached = session->greeted = false;
    session->silent_pulses = 0;
}

bool session_finished(const struct session *session)
{
    for (size_t i = 0; i < session->lane_count; i++)
        if (!session->lanes[i].end_sent || !session->lanes[i].shut)
            return false;
    return session->output.size == 0;
}

void session_close(struct session *session)
{
    session_detach(session);
    for (struct lane *lane = session->lanes; lane < session->lanes + session->lane_count; lane++) {
        watch_stop(&lane->watch);
        close_fd(&lane->socket);
        buffer_free(&lane->kept);
        buffer_free(&lane->inbox);
    }
    session->lane_count = 0;
}
