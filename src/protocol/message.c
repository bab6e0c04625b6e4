#include "protocol/message.h"

#include "base/scope.h"
#include "os/discard.h"
#include "os/wait.h"
#include "protocol/error_code.h"

void message_add_fd(struct message *message, int fd)
{
    message->fds[message->fd_count++] = fd;
}

int message_take_fd(struct message *message, size_t index)
{
    return index < message->fd_count ? take_fd(&message->fds[index]) : -1;
}

void message_close_fds(struct message *message)
{
    while (message->fd_count)
        close_fd(&message->fds[--message->fd_count]);
}

void message_discard_fds(struct message *message)
{
    if (message->fd_count)
        discard_fds(message->fds, message->fd_count);
    message->fd_count = 0;
}

int message_encode(const struct message *message, const struct buffer *body, struct buffer *out, cordon_error *error)
{
    size_t size = body ? body->size : message->body.left;
    if (size > MESSAGE_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "a request of %zu bytes is over the limit of 8 MiB", size);
    if ((body && body->failed) || !buffer_reserve(out, MESSAGE_HEADER_BYTES + size))
        return fail_memory(error);
    buffer_put_u32(out, (uint32_t)size);
    buffer_put_u32(out, message->id);
    buffer_put_u16(out, message->type);
    buffer_put_u8(out, message->flags);
    buffer_put_u8(out, message->fd_count);
    buffer_add(out, body ? (const void *)body->data : message->body.at, size);
    return 0;
}

int message_decode_header(const void *header, struct message *message, cordon_error *error)
{
    struct cursor fields = cursor_over(header, MESSAGE_HEADER_BYTES);
    uint32_t size = cursor_u32(&fields);
    *message = (struct message){ .id = cursor_u32(&fields) };
    message->type = cursor_u16(&fields);
    message->flags = cursor_u8(&fields);
    uint8_t fd_count = cursor_u8(&fields);
    if (size > MESSAGE_MAX_BYTES || fd_count > MESSAGE_MAX_FDS)
        return fail(error, CORDON_ERROR_PROTOCOL, "a message of %u bytes and %u descriptors is over the limits", size,
                    fd_count);
    while (fd_count--)
        message_add_fd(message, -1);
    return (int)size;
}

int message_decode(struct cursor *input, struct message *message, cordon_error *error)
{
    if (input->left < MESSAGE_HEADER_BYTES)
        return 0;
    int size = message_decode_header(input->at, message, error);
    if (size < 0 || input->left - MESSAGE_HEADER_BYTES < (size_t)size)
        return size < 0 ? size : 0;
    cursor_bytes(input, MESSAGE_HEADER_BYTES);
    message->body = cursor_slice(input, (size_t)size);
    return 1;
}

void message_put_error(struct buffer *body, const cordon_error *error)
{
    buffer_put_u8(body, (uint8_t)error->code);
    buffer_put_u16(body, error_code_from_errno(error->system_errno));
    buffer_put_string(body, error->message);
}

int message_get_error(struct cursor *body, cordon_error *error)
{
    int code = cursor_u8(body);
    int system_errno = error_code_to_errno(cursor_u16(body));
    const char *text = cursor_string(body);
    if (body->failed || code == CORDON_OK || code > CORDON_ERROR_SYSTEM)
        return fail(error, CORDON_ERROR_PROTOCOL, "the other side failed, and its report is malformed");
    error_set(error, (enum cordon_code)code, "%s", text);
    if (error)
        error->system_errno = system_errno;
    return -code;
}

/* Decides what a transfer of no bytes means. Returns 0 when it is worth another try. */
static int await(int socket, ssize_t transferred, short events, int timeout_ms, cordon_error *error)
{
    if (transferred == 0 || errno == EPIPE || errno == ECONNRESET)
        return fail(error, CORDON_ERROR_GONE, "the sandbox has gone");
    if (errno != EAGAIN && errno != EINTR)
        return fail_errno(error, "talk to the sandbox");
    struct pollfd ready = { .fd = socket, .events = events };
    if (wait_any(&ready, 1, timeout_ms) == 0)
        return fail(error, CORDON_ERROR_TIMEOUT, "the sandbox did not answer within %g s", timeout_ms / 1000.0);
    return 0;
}

static int send_whole(int socket, struct message *message, const struct buffer *body, int timeout_ms,
                      void (*make_room)(void *), void *context, cordon_error *error)
{
    AUTO(buffer_free) struct buffer frame = { 0 };
    int status = message_encode(message, body, &frame, error);
    for (size_t offset = 0; status == 0 && offset < frame.size;) {
        ssize_t sent = socket_send(socket, frame.data + offset, frame.size - offset, message->fds, message->fd_count);
        if (sent > 0) {
            offset += (size_t)sent;
            message_close_fds(message);
        } else if (make_room && errno == EAGAIN) {
            make_room(context);
        } else {
            status = await(socket, sent, POLLOUT, timeout_ms, error);
        }
    }
    message_close_fds(message);
    return status;
}

int message_send(int socket, struct message *message, const struct buffer *body, int timeout_ms, cordon_error *error)
{
    return send_whole(socket, message, body, timeout_ms, NULL, NULL, error);
}

int message_send_with(int socket, struct message *message, const struct buffer *body, void (*make_room)(void *),
                      void *context, cordon_error *error)
{
    return send_whole(socket, message, body, -1, make_room, context, error);
}

/* Descriptors that arrive on the way go to `passed`, which keeps one batch. */
static int receive_exactly(int socket, char *bytes, size_t size, struct message *passed, int timeout_ms,
                           cordon_error *error)
{
    int status = 0;
    for (size_t offset = 0; status == 0 && offset < size;) {
        AUTO(message_discard_fds) struct message batch = { 0 };
        size_t count;
        ssize_t got = socket_receive(socket, bytes + offset, size - offset, batch.fds, &count);
        batch.fd_count = (uint8_t)count;
        if (count && !passed->fd_count) {
            *passed = batch;
            batch.fd_count = 0;
        }
        if (got > 0)
            offset += (size_t)got;
        else
            status = await(socket, got, POLLIN, timeout_ms, error);
    }
    return status;
}

int message_receive(int socket, struct message *message, struct buffer *storage, int timeout_ms, cordon_error *error)
{
    char header[MESSAGE_HEADER_BYTES];
    AUTO(message_discard_fds) struct message passed = { 0 };
    *message = (struct message){ 0 };
    int status = receive_exactly(socket, header, sizeof(header), &passed, timeout_ms, error);
    int size = status < 0 ? status : message_decode_header(header, message, error);
    if (size < 0)
        return size;
    buffer_truncate(storage, 0);
    char *room = buffer_reserve(storage, (size_t)size);
    if (!room)
        return fail_memory(error);
    if ((status = receive_exactly(socket, room, (size_t)size, &passed, timeout_ms, error)) < 0)
        return status;
    if (passed.fd_count != message->fd_count)
        return fail(error, CORDON_ERROR_PROTOCOL, "a message came with the wrong number of descriptors");
    buffer_commit(storage, (size_t)size);
    for (size_t i = 0; i < message->fd_count; i++)
        message->fds[i] = message_take_fd(&passed, i);
    passed.fd_count = 0;
    message->body = cursor_over(room, (size_t)size);
    return 0;
}
