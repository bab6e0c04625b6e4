#include "protocol/file_api.h"

#include "base/scope.h"
#include "os/cancel.h"
#include "os/discard.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum { NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000 };

enum { CARRIER_TIMEOUT_MS = 5000 };

enum file_kind file_kind_of(mode_t mode)
{
    if (S_ISREG(mode))
        return FILE_REGULAR;
    if (S_ISDIR(mode))
        return FILE_FOLDER;
    return S_ISLNK(mode) ? FILE_LINK : FILE_OTHER;
}

struct file_info file_info_of(const char *path, const struct stat *status)
{
    return (struct file_info){
        .path = path,
        .kind = file_kind_of(status->st_mode),
        .mode = status->st_mode & ALLPERMS,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .size_bytes = (uint64_t)status->st_size,
        .modified = status->st_mtim,
    };
}

void file_info_put(struct buffer *body, const struct file_info *info)
{
    buffer_put_string(body, info->path);
    buffer_put_string(body, info->target);
    buffer_put_u8(body, info->kind);
    buffer_put_u8(body, info->target_kind);
    buffer_put_u16(body, info->mode);
    buffer_put_u32(body, info->uid);
    buffer_put_u32(body, info->gid);
    buffer_put_u64(body, info->size_bytes);
    buffer_put_u64(body, (uint64_t)info->modified.tv_sec);
    buffer_put_u32(body, (uint32_t)info->modified.tv_nsec);
    buffer_put_string(body, info->target_path);
    buffer_put_u32(body, (uint32_t)info->attributes.left);
    if (info->attributes.left)
        buffer_add(body, info->attributes.at, info->attributes.left);
    buffer_put_string(body, info->owner);
    buffer_put_string(body, info->group);
}

int files_send_info(struct files_link *link, const struct file_info *info, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    file_info_put(&body, info);
    return files_send_body(link, FILES_INFO, &body, error);
}

int file_info_get(struct cursor *body, struct file_info *info, cordon_error *error)
{
    info->path = cursor_string(body);
    info->target = cursor_string(body);
    info->kind = cursor_u8(body);
    info->target_kind = cursor_u8(body);
    info->mode = cursor_u16(body) & ALLPERMS;
    info->uid = cursor_u32(body);
    info->gid = cursor_u32(body);
    info->size_bytes = cursor_u64(body);
    info->modified.tv_sec = (time_t)cursor_u64(body);
    info->modified.tv_nsec = cursor_u32(body);
    info->target_path = body->left ? cursor_string(body) : "";
    info->attributes = cursor_slice(body, body->left ? cursor_u32(body) : 0);
    info->owner = body->left ? cursor_string(body) : "";
    info->group = body->left ? cursor_string(body) : "";
    if (body->failed || info->kind == FILE_NONE || info->kind > FILE_OTHER || info->target_kind > FILE_OTHER ||
        info->size_bytes > INT64_MAX || info->modified.tv_nsec >= NANOSECONDS_PER_SECOND ||
        strlen(info->path) >= PATH_MAX || strlen(info->target) >= PATH_MAX || strlen(info->target_path) >= PATH_MAX ||
        info->attributes.left > FILES_MAX_ATTRIBUTE_BYTES)
        return fail(error, CORDON_ERROR_PROTOCOL, "the description of a file is malformed");
    return 0;
}

int files_request_get(struct message *message, struct files_request *request, cordon_error *error)
{
    request->type = message->type;
    request->path = cursor_string(&message->body);
    request->other = cursor_string(&message->body);
    request->flags = cursor_u32(&message->body);
    request->mode = cursor_u32(&message->body);
    request->user = message->body.left ? cursor_string(&message->body) : "";
    request->user_flags = message->body.left ? cursor_u32(&message->body) : 0;
    return message->body.failed ? fail(error, CORDON_ERROR_PROTOCOL, "a file request is malformed") : 0;
}

int files_fail(cordon_error *error, const char *action, const char *path)
{
    int code = CORDON_ERROR_SYSTEM;
    if (errno == ENOENT)
        code = CORDON_ERROR_NOT_FOUND;
    else if (errno == EEXIST || errno == ENOTEMPTY)
        code = CORDON_ERROR_CONFLICT;
    error_set_errno(error, "%s '%.1500s'", action, path);
    if (error)
        error->code = code;
    return -code;
}

void files_link_close(struct files_link *link)
{
    discard_socket(&link->socket);
    buffer_free(&link->storage);
}

int files_receive(struct files_link *link, cordon_error *error)
{
    int status = cancel_wait(link->socket, POLLIN, link->timeout_ms, error);
    if (status < 0)
        return status;
    status = message_receive(link->socket, &link->message, &link->storage, link->timeout_ms, error);
    message_discard_fds(&link->message);
    if (status == -CORDON_ERROR_GONE && link->carrier &&
        message_receive(*link->carrier, &link->message, &link->storage, CARRIER_TIMEOUT_MS, NULL) == 0) {
        message_close_fds(&link->message);
        return message_get_error(&link->message.body, error);
    }
    if (status == -CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_GONE,
                    "the file operation was cut short: the sandbox has ended, or has run out of memory");
    if (status < 0)
        return status;
    if (link->message.type == FILES_DATA &&
        (link->message.body.left == 0 || link->message.body.left > FILES_PIECE_BYTES))
        return files_unexpected(&link->message, error);
    return link->message.type == FILES_FAILED ? message_get_error(&link->message.body, error) : link->message.type;
}

int files_unexpected(const struct message *message, cordon_error *error)
{
    return fail(error, CORDON_ERROR_PROTOCOL, "a message of type %u and %zu bytes has no place in this file operation",
                message->type, message->body.left);
}

int files_expect(struct files_link *link, uint16_t type, cordon_error *error)
{
    int got = files_receive(link, error);
    if (got < 0)
        return got;
    return got == type ? 0 : files_unexpected(&link->message, error);
}

int files_send(struct files_link *link, uint16_t type, const void *bytes, size_t size, cordon_error *error)
{
    struct message message = { .type = type, .body = cursor_over(bytes, size) };
    int status = cancel_wait(link->socket, POLLOUT, link->timeout_ms, error);
    if (status == 0)
        status = message_send(link->socket, &message, NULL, link->timeout_ms, error);
    return status == -CORDON_ERROR_GONE ? files_expect(link, FILES_FAILED, error) : status;
}

int files_send_body(struct files_link *link, uint16_t type, const struct buffer *body, cordon_error *error)
{
    return body->failed ? fail_memory(error) : files_send(link, type, body->data, body->size, error);
}

int files_send_contents(struct files_link *link, int fd, const char *path, cordon_error *error)
{
    AUTO_FREE char *piece = malloc(FILES_PIECE_BYTES);
    int status = piece ? 0 : fail_memory(error);
    for (ssize_t got; status == 0 && (got = read(fd, piece, FILES_PIECE_BYTES));) {
        if (got > 0)
            status = files_send(link, FILES_DATA, piece, (size_t)got, error);
        else if (errno != EINTR)
            status = files_fail(error, "read", path);
    }
    return status;
}

void files_refuse(int socket, const cordon_error *cause, int timeout_ms)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    message_put_error(&body, cause);
    message_send(socket, &(struct message){ .type = FILES_FAILED }, &body, timeout_ms, NULL);
}

int files_begin(const struct files_request *request, struct files_link *link, struct message *connect,
                cordon_error *error)
{
    *link = (struct files_link){ .socket = -1, .timeout_ms = FILES_TIMEOUT_MS };
    *connect = (struct message){ .type = FILES_CONNECT };
    if (!request->path || !request->path[0])
        return fail(error, CORDON_ERROR_INVALID, "the path is empty");
    if (strlen(request->path) >= PATH_MAX || (request->other && strlen(request->other) >= PATH_MAX))
        return fail(error, CORDON_ERROR_LIMIT, "a path is over the limit of %d bytes", PATH_MAX - 1);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for a file operation");
    link->socket = ends[0];
    message_add_fd(connect, ends[1]);
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, request->path);
    buffer_put_string(&body, request->other);
    buffer_put_u32(&body, request->flags);
    buffer_put_u32(&body, request->mode);
    buffer_put_string(&body, request->user);
    buffer_put_u32(&body, request->user_flags);
    int status = files_send_body(link, request->type, &body, error);
    if (status < 0)
        message_close_fds(connect);
    return status;
}
