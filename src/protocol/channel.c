#include "protocol/channel.h"

#include "base/scope.h"
#include "os/discard.h"
#include "os/wait.h"

#include <string.h>

enum { READ_BYTES = 16 * 1024 };

struct pending {
    struct pending *next;
    struct buffer frame;
    size_t offset;
    struct message passed; /* just for its descriptors */
};

struct channel {
    struct loop *loop;
    const struct channel_handler *handler;
    void *owner;
    int socket;
    struct watch watch;
    struct timer report;
    cordon_error *cause;
    bool paused, broken, peer_closed, in_callback, closed;

    struct buffer input;
    int received[2 * MESSAGE_MAX_FDS]; /* for the frame in progress and the one that follows it */
    size_t received_count;

    struct pending *first, **last;
    size_t backlog_bytes, backlog_messages;
};

static void update_watch(struct channel *channel)
{
    int events = (channel->paused ? 0 : POLLIN) | (channel->first ? POLLOUT : 0);
    watch_set(channel->loop, &channel->watch, channel->socket, (short)(channel->broken ? 0 : events));
}

static void drop_first(struct channel *channel)
{
    struct pending *pending = channel->first;
    channel->first = pending->next;
    if (!channel->first)
        channel->last = &channel->first;
    channel->backlog_bytes -= pending->frame.size;
    channel->backlog_messages--;
    message_close_fds(&pending->passed);
    buffer_free(&pending->frame);
    free(pending);
}

static void report_broken(void *owner)
{
    static const cordon_error no_memory = { .code = CORDON_ERROR_SYSTEM, .message = "out of memory" };
    struct channel *channel = owner;
    AUTO_FREE cordon_error *cause = take_pointer(&channel->cause);
    channel->handler->broken(channel->owner, cause ? cause : &no_memory);
}

static void break_channel(struct channel *channel, const cordon_error *cause)
{
    if (channel->broken)
        return;
    channel->broken = true;
    channel->cause = malloc(sizeof(*cause));
    if (channel->cause)
        *channel->cause = *cause;
    update_watch(channel);
    timer_start(channel->loop, &channel->report, 0);
}

static int flush(struct channel *channel, cordon_error *error)
{
    for (struct pending *pending; (pending = channel->first);) {
        ssize_t sent = channel->peer_closed ? 0
                                            : socket_send(channel->socket, pending->frame.data + pending->offset,
                                                          pending->frame.size - pending->offset, pending->passed.fds,
                                                          pending->passed.fd_count);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            return 0;
        if (sent < 0 && errno != EPIPE && errno != ECONNRESET)
            return fail_errno(error, "write to the channel");
        /* A peer that has gone may have sent a last message, so reading goes on to the end. */
        channel->peer_closed |= sent < 0;
        message_close_fds(&pending->passed);
        if (channel->peer_closed || (pending->offset += (size_t)sent) == pending->frame.size)
            drop_first(channel);
    }
    return 0;
}

static int claim_fds(struct channel *channel, struct message *message, cordon_error *error)
{
    if (message->fd_count > channel->received_count)
        return fail(error, CORDON_ERROR_PROTOCOL, "a message came without its descriptors");
    channel->received_count -= message->fd_count;
    memcpy(message->fds, channel->received, message->fd_count * sizeof(int));
    memmove(channel->received, channel->received + message->fd_count, channel->received_count * sizeof(int));
    return 0;
}

static int dispatch(struct channel *channel, cordon_error *error)
{
    struct cursor input = cursor_over(channel->input.data, channel->input.size);
    while (!channel->closed && !channel->broken) {
        AUTO(message_close_fds) struct message message = { 0 };
        int status = message_decode(&input, &message, error);
        if (status == 0)
            break;
        if (status < 0 || (status = claim_fds(channel, &message, error)) < 0 ||
            (status = channel->handler->message(channel->owner, &message, error)) < 0)
            return status;
        if (message.body.failed)
            return fail(error, CORDON_ERROR_PROTOCOL, "a message of type %u is malformed", message.type);
    }
    if (input.left)
        buffer_drop_front(&channel->input, channel->input.size - input.left);
    else
        buffer_free(&channel->input);
    return 0;
}

static int receive(struct channel *channel, cordon_error *error)
{
    if (channel->received_count > MESSAGE_MAX_FDS)
        return fail(error, CORDON_ERROR_PROTOCOL, "descriptors came without a message");
    char *room = buffer_reserve(&channel->input, READ_BYTES);
    if (!room)
        return fail_memory(error);
    size_t count;
    ssize_t got =
        socket_receive(channel->socket, room, READ_BYTES, channel->received + channel->received_count, &count);
    channel->received_count += count;
    if (got == 0 || (got < 0 && errno == ECONNRESET))
        return fail(error, CORDON_ERROR_GONE, "the channel was closed");
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : fail_errno(error, "read from the channel");
    buffer_commit(&channel->input, (size_t)got);
    return dispatch(channel, error);
}

static void on_ready(void *owner, short revents)
{
    struct channel *channel = owner;
    cordon_error error;
    bool had_backlog = channel->first != NULL;
    int status = flush(channel, &error);
    channel->in_callback = true;
    if (status == 0 && had_backlog && !channel->first && channel->handler->drained)
        channel->handler->drained(channel->owner);
    if (status == 0 && !channel->closed && !channel->paused && (revents & ~POLLOUT))
        status = receive(channel, &error);
    channel->in_callback = false;
    if (channel->closed)
        channel_close(channel);
    else if (status < 0)
        break_channel(channel, &error);
    else
        update_watch(channel);
}

struct channel *channel_open(struct loop *loop, int socket, const struct channel_handler *handler, void *owner,
                             cordon_error *error)
{
    struct channel *channel = malloc(sizeof(*channel));
    if (!channel) {
        close(socket);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *channel = (struct channel){
        .loop = loop,
        .handler = handler,
        .owner = owner,
        .socket = socket,
        .watch = { .ready = on_ready, .owner = channel },
        .report = { .due = report_broken, .owner = channel },
        .last = &channel->first,
    };
    update_watch(channel);
    return channel;
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    channel->closed = true;
    if (channel->in_callback)
        return;
    watch_stop(&channel->watch);
    timer_stop(&channel->report);
    while (channel->first)
        drop_first(channel);
    discard_fds(channel->received, channel->received_count);
    buffer_free(&channel->input);
    discard_socket(&channel->socket);
    free(channel->cause);
    free(channel);
}

static int enqueue(struct channel *channel, struct message *message, const struct buffer *body, cordon_error *error)
{
    if (channel->backlog_bytes > CHANNEL_MAX_BACKLOG_BYTES || channel->backlog_messages > CHANNEL_MAX_BACKLOG_MESSAGES)
        return fail(error, CORDON_ERROR_LIMIT, "the other side of the channel has stopped reading");
    struct pending *pending = calloc(1, sizeof(*pending));
    if (!pending)
        return fail_memory(error);
    int status = message_encode(message, body, &pending->frame, error);
    if (status < 0) {
        free(pending);
        return status;
    }
    pending->passed = *message;
    message->fd_count = 0;
    *channel->last = pending;
    channel->last = &pending->next;
    channel->backlog_bytes += pending->frame.size;
    channel->backlog_messages++;
    return 0;
}

void channel_send(struct channel *channel, struct message *message, const struct buffer *body)
{
    cordon_error error;
    bool idle = !channel->first; /* otherwise the loop flushes, and tells `drained` */
    if (!channel->broken && (enqueue(channel, message, body, &error) < 0 || (idle && flush(channel, &error) < 0)))
        break_channel(channel, &error);
    message_close_fds(message);
    update_watch(channel);
}

void channel_post(struct channel *channel, uint16_t type, uint32_t id, const struct buffer *body)
{
    channel_send(channel, &(struct message){ .type = type, .id = id }, body);
}

void channel_post_number(struct channel *channel, uint16_t type, uint32_t id, uint32_t number)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u32(&body, number);
    channel_post(channel, type, id, &body);
}

void channel_post_error(struct channel *channel, uint16_t type, uint32_t id, const cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    message_put_error(&body, error);
    channel_post(channel, type, id, &body);
}

size_t channel_backlog_bytes(const struct channel *channel)
{
    return channel->backlog_bytes;
}

bool channel_is_idle(const struct channel *channel)
{
    return !channel->first && !channel->input.size && !wait_ready(channel->socket, POLLIN, 0);
}

void channel_pause(struct channel *channel, bool paused)
{
    channel->paused = paused;
    update_watch(channel);
}
