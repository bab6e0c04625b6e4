/*   owner ── socket pair ── tunnel ══ byte stream ("the wire") ══ tunnel ── socket pair ── owner
 *
 * Messages cross the wire as they are, each after a TUNNEL_OPEN for every descriptor. Callbacks only take note of what
 * happened; `settle` then does all that follows from it, once in each turn of the loop. */
#include "protocol/tunnel.h"

#include "base/scope.h"
#include "protocol/channel.h"
#include "protocol/tunnel_state.h"

#include <fcntl.h>
#include <sys/socket.h>

enum {
    READ_BYTES = 256 << 10,
    /* Neither owner nor sources are read while the wire is busy, so only a peer that sends and never reads gets here.
     */
    MAX_UNSENT_BYTES = 5 * MESSAGE_MAX_BYTES,
    MAX_WAITING_BYTES = 2 * MESSAGE_MAX_BYTES,
    MAX_WAITING_MESSAGES = 1024,
};

static void schedule_settle(void *owner)
{
    struct tunnel *tunnel = owner;
    timer_start(tunnel->loop, &tunnel->settling, 0);
}

static int pass_on(struct tunnel *tunnel, const struct queue *queue, struct message *message, cordon_error *error)
{
    if (queue->incoming) {
        if (tunnel->local)
            channel_send(tunnel->local, message, NULL);
        return 0;
    }
    int status = 0;
    for (size_t i = 0; status == 0 && i < message->fd_count; i++) {
        int mode = tunnel->mode_of ? tunnel->mode_of(message, i) : O_RDWR;
        status =
            tunnel_streams_export(&tunnel->streams, message_take_fd(message, i), mode, message_subject(message), error);
        if (status == 0)
            tunnel->streams.first->position = (uint8_t)i;
    }
    return status < 0 ? status : message_encode(message, NULL, &tunnel->output, error);
}

/* Whether a message of the same subject comes before `limit` in the queue. */
static bool is_behind(const struct queue *queue, const struct waiting *limit, const struct message *message)
{
    for (const struct waiting *waiting = queue->first; waiting != limit; waiting = waiting->next)
        if (message_subject(&waiting->message) == message_subject(message))
            return true;
    return false;
}

static size_t waiting_bytes(const struct waiting *waiting)
{
    return waiting->body.size + waiting->marks.count * sizeof(struct mark);
}

static void dequeue(struct queue *queue, struct waiting **link)
{
    struct waiting *waiting = *link;
    *link = waiting->next;
    queue->count--;
    queue->bytes -= waiting_bytes(waiting);
    message_close_fds(&waiting->message);
    buffer_free(&waiting->body);
    free(waiting->marks.items);
    free(waiting);
}

static void clear_queue(struct queue *queue)
{
    while (queue->first)
        dequeue(queue, &queue->first);
}

/* Takes the message's descriptors and the marks' items. */
static int enqueue(struct queue *queue, struct message *message, struct marks *marks, cordon_error *error)
{
    if (queue->count >= MAX_WAITING_MESSAGES || queue->bytes > MAX_WAITING_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "too many messages wait for a stream that is not being read");
    struct waiting *waiting = malloc(sizeof(*waiting));
    if (!waiting)
        return fail_memory(error);
    *waiting = (struct waiting){ .message = *message, .marks = *marks };
    message->fd_count = 0;
    marks->items = NULL;
    buffer_add(&waiting->body, message->body.at, message->body.left);
    waiting->message.body = cursor_over(waiting->body.data, waiting->body.size);
    struct waiting **link = &queue->first;
    while (*link)
        link = &(*link)->next;
    *link = waiting;
    queue->count++;
    queue->bytes += waiting_bytes(waiting);
    return waiting->body.failed ? fail_memory(error) : 0;
}

static int submit(struct tunnel *tunnel, struct queue *queue, struct message *message, cordon_error *error)
{
    struct marks marks = { .incoming = queue->incoming };
    int status = 0;
    if (message->flags & MESSAGE_AFTER_STREAMS)
        status = tunnel_streams_mark(&tunnel->streams, message_subject(message), &marks, error);
    if (status == 0)
        status = is_behind(queue, NULL, message) || !tunnel_streams_passed(&tunnel->streams, &marks)
                     ? enqueue(queue, message, &marks, error)
                     : pass_on(tunnel, queue, message, error);
    free(marks.items);
    return status;
}

static int release(struct tunnel *tunnel, struct queue *queue, cordon_error *error)
{
    for (struct waiting **link = &queue->first; *link;) {
        struct waiting *waiting = *link;
        if (is_behind(queue, waiting, &waiting->message) || !tunnel_streams_passed(&tunnel->streams, &waiting->marks)) {
            link = &waiting->next;
            continue;
        }
        int status = pass_on(tunnel, queue, &waiting->message, error);
        dequeue(queue, link);
        if (status < 0)
            return status;
    }
    return 0;
}

static void close_wire(struct tunnel *tunnel)
{
    watch_stop(&tunnel->from.watch);
    watch_stop(&tunnel->to.watch);
    if (tunnel->to.fd == tunnel->from.fd)
        tunnel->to.fd = -1;
    close_fd(&tunnel->from.fd);
    close_fd(&tunnel->to.fd);
    buffer_free(&tunnel->input);
    buffer_free(&tunnel->output);
    message_close_fds(&tunnel->stand_ins);
    clear_queue(&tunnel->outward);
    tunnel_streams_finish_receiving(&tunnel->streams);
}

static void give_up(struct tunnel *tunnel, const cordon_error *cause)
{
    if (!tunnel->failure && (tunnel->failure = malloc(sizeof(*cause))))
        *tunnel->failure = *cause;
    close_wire(tunnel);
    clear_queue(&tunnel->inward);
}

static int take_frame(struct tunnel *tunnel, struct message *frame, cordon_error *error)
{
    if (frame->type == TUNNEL_OPEN && tunnel->stand_ins.fd_count < MESSAGE_MAX_FDS) {
        int stand_in = tunnel_streams_accept(&tunnel->streams, frame, error);
        if (stand_in < 0)
            return stand_in;
        message_add_fd(&tunnel->stand_ins, stand_in);
        return 0;
    }
    if ((frame->type & RANGE_MASK) == RANGE_TUNNEL)
        return tunnel_streams_handle(&tunnel->streams, frame, error);
    if (frame->fd_count != tunnel->stand_ins.fd_count)
        return fail(error, CORDON_ERROR_PROTOCOL, "a message came with the wrong number of streams");
    for (size_t i = 0; i < frame->fd_count; i++)
        frame->fds[i] = message_take_fd(&tunnel->stand_ins, i);
    tunnel->stand_ins.fd_count = 0;
    if (frame->fd_count)
        tunnel_streams_assign(&tunnel->streams, message_subject(frame));
    return submit(tunnel, &tunnel->inward, frame, error);
}

static bool owner_lags(const struct tunnel *tunnel)
{
    return tunnel->local && channel_backlog_bytes(tunnel->local) > 0;
}

static int take_frames(struct tunnel *tunnel, cordon_error *error)
{
    struct cursor input = cursor_over(tunnel->input.data, tunnel->input.size);
    while (!owner_lags(tunnel)) {
        AUTO(message_close_fds) struct message frame = { 0 };
        int status = message_decode(&input, &frame, error);
        if (status == 0)
            break;
        if (status < 0 || (status = take_frame(tunnel, &frame, error)) < 0)
            return status;
    }
    if (input.left)
        buffer_drop_front(&tunnel->input, tunnel->input.size - input.left);
    else
        buffer_free(&tunnel->input);
    return 0;
}

static int flush(struct tunnel *tunnel, cordon_error *error)
{
    if (tunnel->output.failed)
        return fail_memory(error);
    ssize_t written = tunnel->output_held ? 0 : pump_end_write(&tunnel->to, tunnel->output.data, tunnel->output.size);
    /* A peer that has gone may have sent a last message, so reading goes on to the end. */
    if (written < 0 || (size_t)written == tunnel->output.size)
        buffer_free(&tunnel->output);
    else
        buffer_drop_front(&tunnel->output, (size_t)written);
    if (tunnel->output.size > MAX_UNSENT_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the other end of the tunnel has stopped reading");
    return 0;
}

static int move(struct tunnel *tunnel, cordon_error *error)
{
    int status = take_frames(tunnel, error);
    if (status < 0 || (status = release(tunnel, &tunnel->inward, error)) < 0 ||
        (status = release(tunnel, &tunnel->outward, error)) < 0)
        return status;
    if (!tunnel->local)
        tunnel_streams_finish_sending(&tunnel->streams);
    tunnel_streams_settle(&tunnel->streams);
    bool was_busy = tunnel->output.size >= STREAMS_BUSY_WIRE_BYTES;
    status = flush(tunnel, error);
    if (was_busy && tunnel->output.size < STREAMS_BUSY_WIRE_BYTES)
        schedule_settle(tunnel);
    return status;
}

static void settle(void *owner)
{
    struct tunnel *tunnel = owner;
    cordon_error error;
    if (move(tunnel, &error) < 0) {
        give_up(tunnel, &error);
        schedule_settle(tunnel);
    }
    if (!tunnel->local && !tunnel->streams.first && !tunnel->outward.first && !tunnel->output.size)
        close_wire(tunnel);
    if (tunnel->from.fd >= 0) {
        watch_set(tunnel->loop, &tunnel->from.watch, tunnel->from.fd,
                  owner_lags(tunnel) || tunnel->input_held ? 0 : POLLIN);
        watch_set(tunnel->loop, &tunnel->to.watch, tunnel->to.fd,
                  tunnel->output.size && !tunnel->output_held ? POLLOUT : 0);
    } else if (!tunnel->inward.first && !owner_lags(tunnel)) {
        channel_close(take_pointer(&tunnel->local));
    }
    if (tunnel->local)
        channel_pause(tunnel->local, tunnel->output.size >= STREAMS_BUSY_WIRE_BYTES && !tunnel->output_held);
}

static void on_wire_input(void *owner, short revents)
{
    struct tunnel *tunnel = owner;
    (void)revents;
    schedule_settle(tunnel);
    char *room = buffer_reserve(&tunnel->input, READ_BYTES);
    if (!room) {
        give_up(tunnel, &(cordon_error){ .code = CORDON_ERROR_SYSTEM, .message = "out of memory" });
        return;
    }
    ssize_t got = pump_end_read(&tunnel->from, room, READ_BYTES);
    tunnel->received_bytes += got > 0 ? (uint64_t)got : 0;
    if (got > 0)
        buffer_commit(&tunnel->input, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        close_wire(tunnel);
}

static void on_wire_room(void *owner, short revents)
{
    (void)revents;
    schedule_settle(owner);
}

static int on_local_message(void *owner, struct message *message, cordon_error *error)
{
    struct tunnel *tunnel = owner;
    if ((message->type & RANGE_MASK) == RANGE_TUNNEL)
        return fail(error, CORDON_ERROR_PROTOCOL, "a message of type %u cannot be tunnelled", message->type);
    schedule_settle(tunnel);
    return tunnel->from.fd < 0 ? 0 : submit(tunnel, &tunnel->outward, message, error);
}

static void on_local_broken(void *owner, const cordon_error *cause)
{
    struct tunnel *tunnel = owner;
    channel_close(take_pointer(&tunnel->local));
    clear_queue(&tunnel->inward);
    if (cause->code != CORDON_ERROR_GONE)
        give_up(tunnel, cause);
    schedule_settle(tunnel);
}

struct tunnel *tunnel_open(struct loop *loop, int read_fd, int write_fd, int *local, cordon_error *error)
{
    static const struct channel_handler handler = { on_local_message, on_local_broken, schedule_settle };
    struct tunnel *tunnel = malloc(sizeof(*tunnel));
    if (!tunnel) {
        close(read_fd);
        if (write_fd != read_fd)
            close(write_fd);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *tunnel = (struct tunnel){
        .loop = loop,
        .settling = { .due = settle, .owner = tunnel },
        .streams = { .loop = loop, .wire = &tunnel->output, .changed = schedule_settle, .owner = tunnel },
        .inward = { .incoming = true },
    };
    pump_end_open(&tunnel->from, read_fd, on_wire_input, tunnel);
    pump_end_open(&tunnel->to, write_fd, on_wire_room, tunnel);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        error_set_errno(error, "make a socket for the tunnel");
    else if (!(tunnel->local = channel_open(loop, pair[0], &handler, tunnel, error)))
        close(pair[1]);
    if (!tunnel->local) {
        tunnel_close(tunnel);
        return NULL;
    }
    *local = pair[1];
    schedule_settle(tunnel);
    return tunnel;
}

void tunnel_set_drain_timeout(struct tunnel *tunnel, uint16_t range, uint32_t id, uint64_t timeout_ms)
{
    tunnel_streams_set_drain_timeout(&tunnel->streams, message_subject(&(struct message){ .type = range, .id = id }),
                                     timeout_ms);
}

void tunnel_drop_output(struct tunnel *tunnel, uint16_t range, uint32_t id)
{
    tunnel_streams_quit_sinks(&tunnel->streams, message_subject(&(struct message){ .type = range, .id = id }));
}

void tunnel_catch_signal_keys(struct tunnel *tunnel, signal_key_listener *pressed, void *owner)
{
    tunnel->streams.key_pressed = pressed;
    tunnel->streams.key_owner = owner;
}

void tunnel_narrow_streams(struct tunnel *tunnel, stream_mode_of *mode_of)
{
    tunnel->mode_of = mode_of;
}

void tunnel_hold_input(struct tunnel *tunnel, bool held)
{
    tunnel->input_held = held;
    schedule_settle(tunnel);
}

void tunnel_hold_output(struct tunnel *tunnel, bool held)
{
    tunnel->output_held = held;
    schedule_settle(tunnel);
}

bool tunnel_finished(const struct tunnel *tunnel)
{
    return !tunnel->local && tunnel->from.fd < 0 && !tunnel->streams.first;
}

const cordon_error *tunnel_failure(const struct tunnel *tunnel)
{
    return tunnel->failure;
}

void tunnel_close(struct tunnel *tunnel)
{
    if (!tunnel)
        return;
    close_wire(tunnel);
    clear_queue(&tunnel->inward);
    tunnel_streams_free(&tunnel->streams);
    channel_close(tunnel->local);
    timer_stop(&tunnel->settling);
    free(tunnel->failure);
    free(tunnel);
}
