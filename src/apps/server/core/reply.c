#include "apps/server/core/reply.h"

#include "api/tenant_sandbox.h"
#include "apps/common/say.h"
#include "apps/server/core/connect_call.h"
#include "apps/server/core/envd_ending.h"
#include "apps/server/core/signed_url.h"
#include "apps/server/formats/connect.h"
#include "os/clock.h"
#include "os/socket.h"

#include <poll.h>
#include <string.h>

enum { KEEPALIVE_MS = 15000, TOKEN_CHECK_MS = 1000, STREAM_BLOCK_BYTES = 64 << 10 };

static const struct meaning {
    unsigned status;
    const char *native, *connect;
} meanings[] = {
    { 400, "invalid", "invalid_argument" },  { 401, "unauthorized", "unauthenticated" },
    { 403, "refused", "permission_denied" }, { 404, "not_found", "not_found" },
    { 405, "invalid", "unimplemented" },     { 409, "conflict", "already_exists" },
    { 410, "gone", "unavailable" },          { 413, "limit", "invalid_argument" },
    { 415, "invalid", "invalid_argument" },  { 429, "quota", "resource_exhausted" },
    { 431, "limit", "invalid_argument" },    { 501, "unsupported", "unimplemented" },
    { 502, "gone", "unavailable" },          { 503, "unavailable", "unavailable" },
    { 504, "timeout", "deadline_exceeded" }, { 507, "no_space", "resource_exhausted" },
    { 500, "internal", "internal" },
};

static unsigned status_of_errno(int cause)
{
    switch (cause) {
    case EACCES:
    case EPERM:
    case EROFS:
        return MHD_HTTP_FORBIDDEN;
    case EISDIR:
    case ENOTDIR:
    case EINVAL:
    case ELOOP:
    case ENAMETOOLONG:
    case EXDEV:
    case EBUSY:
        return MHD_HTTP_BAD_REQUEST;
    case ENOTSUP:
        return MHD_HTTP_NOT_IMPLEMENTED;
    case ENOSPC:
    case EDQUOT:
        return MHD_HTTP_INSUFFICIENT_STORAGE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static unsigned status_of_failure(const struct request *request)
{
    static const unsigned by_code[] = {
        [CORDON_ERROR_INVALID] = 400,  [CORDON_ERROR_REFUSED] = 403,     [CORDON_ERROR_NOT_FOUND] = 404,
        [CORDON_ERROR_CONFLICT] = 409, [CORDON_ERROR_GONE] = 410,        [CORDON_ERROR_LIMIT] = 413,
        [CORDON_ERROR_TIMEOUT] = 504,  [CORDON_ERROR_UNAVAILABLE] = 503,
    };
    int code = request->error.code;
    if (request->status >= MHD_HTTP_BAD_REQUEST)
        return request->status;
    if (request->dialect >= DIALECT_ENVD && tenant_sandbox_error_is_pause(&request->error))
        code = CORDON_ERROR_GONE; /* to those clients, a conflict means that a file exists */
    if (code == CORDON_ERROR_GONE && request->dialect >= DIALECT_E2B)
        return request->dialect == DIALECT_E2B ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_GATEWAY;
    return code > 0 && (size_t)code < COUNT_OF(by_code) ? by_code[code] : status_of_errno(request->error.system_errno);
}

static json_t *describe_failure(const struct request *request, unsigned status)
{
    const struct meaning *meaning = meanings;
    while (meaning->status != status && meaning < meanings + COUNT_OF(meanings) - 1)
        meaning++;
    json_t *message = json_text(request->error.message);
    if (request->dialect >= DIALECT_CONNECT || request->dialect == DIALECT_VOLUME)
        return json_pack("{ss so}", "code", meaning->connect, "message", message);
    if (target_is_proxied(&request->target))
        return json_pack("{ss si so si}", "sandboxId", request->target.sandbox_id, "port", request->target.port,
                         "message", message, "code", status);
    if (request->dialect >= DIALECT_E2B)
        return json_pack("{si so}", "code", status, "message", message);
    return json_pack("{si s{ss so}}", "schema_version", SCHEMA_VERSION, "error", "code", meaning->native, "message",
                     message);
}

json_t *reply_describe_failure(const struct request *request)
{
    return describe_failure(request, status_of_failure(request));
}

static int fail_to_build(struct request *request)
{
    return request->error.code ? request_failed(request) : fail_memory(&request->error);
}

int reply_with(struct request *request, unsigned status, const char *type, struct MHD_Response *response)
{
    if (!response)
        return fail_memory(&request->error);
    if (request->response)
        mhd.destroy_response(request->response);
    request->response = response;
    request->status = status;
    if (type)
        mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    /* What a sandbox wrote is never a page, and none of it is for a cache. */
    mhd.add_response_header(response, "X-Content-Type-Options", "nosniff");
    mhd.add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    /* Signed URLs are made for browsers, and the URL is all the authority that such a request has. */
    if (signed_url_is_used(request))
        mhd.add_response_header(response, MHD_HTTP_HEADER_ACCESS_CONTROL_ALLOW_ORIGIN, "*");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, request->allowed_methods);
    if (status == MHD_HTTP_UNAUTHORIZED)
        mhd.add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return 0;
}

/* Takes the bytes. */
static int reply_bytes(struct request *request, unsigned status, const char *type, char *bytes, size_t size)
{
    if (!bytes)
        return fail_to_build(request);
    struct MHD_Response *response = mhd.create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(bytes);
    return reply_with(request, status, type, response);
}

int reply_text(struct request *request, unsigned status, const char *type, char *text)
{
    /* In Connect a failure is always JSON. */
    if (!text || status != MHD_HTTP_OK || !connect_call_is_binary(request))
        return reply_bytes(request, status, type, text, text ? strlen(text) : 0);
    AUTO(buffer_free) struct buffer binary = { 0 };
    int converted = connect_call_put_binary(request, text, &binary);
    size_t size = binary.size;
    free(text);
    return converted < 0 ? converted : reply_bytes(request, status, "application/proto", buffer_take(&binary), size);
}

int reply_json(struct request *request, unsigned status, json_t *value)
{
    AUTO_FREE char *text = value ? json_finish(value, &request->error) : NULL;
    return reply_text(request, status, "application/json", text ? text_format("%s\n", text) : NULL);
}

int reply_done(struct request *request, int status)
{
    if (status < 0)
        return status;
    if (request->dialect == DIALECT_CONNECT)
        return reply_json(request, MHD_HTTP_OK, json_object());
    return reply_with(request, MHD_HTTP_NO_CONTENT, NULL,
                      mhd.create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

static int put_message(struct request *request, uint8_t flags, json_t *message)
{
    struct buffer *out = &request->stream.out;
    AUTO_FREE char *text = message ? json_finish(message, &request->error) : NULL;
    if (!text)
        return fail_to_build(request);
    AUTO(buffer_free) struct buffer binary = { 0 };
    bool is_binary = flags != CONNECT_END && connect_call_is_binary(request);
    if (is_binary && connect_call_put_binary(request, text, &binary) < 0)
        return request_failed(request);
    if (request->dialect == DIALECT_CONNECT_STREAM)
        connect_put_frame(out, flags,
                          is_binary ? cursor_over(binary.data, binary.size) : cursor_over(text, strlen(text)));
    else
        buffer_add_format(out, "%s\n", text);
    return out->failed ? fail_memory(&request->error) : 0;
}

int reply_emit(struct request *request, json_t *message)
{
    return put_message(request, 0, message);
}

/* Returns a negative code if the client can be told only by a broken connection. */
static int end_stream(struct request *request, int status)
{
    request->stream.ended = true;
    if (request->stream.is_raw || (status >= 0 && request->dialect != DIALECT_CONNECT_STREAM))
        return status;
    if (status >= 0)
        return put_message(request, CONNECT_END, json_object());
    json_t *failure = describe_failure(request, status_of_failure(request));
    if (request->dialect == DIALECT_CONNECT_STREAM)
        return put_message(request, CONNECT_END, json_pack("{so}", "error", failure));
    json_object_set_new(failure, "type", json_string("error"));
    return reply_emit(request, failure);
}

static int check_token_now_and_then(struct request *request)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms - request->stream.token_checked_ms < TOKEN_CHECK_MS)
        return 0;
    request->stream.token_checked_ms = now_ms;
    return tenant_is_revoked(&request->tenant) ? refuse(request, MHD_HTTP_UNAUTHORIZED, "the token has been revoked")
                                               : 0;
}

/* Waits for one step of the stream. A negative code means that it cannot go on: mostly, that the client has gone. */
static int advance(struct request *request)
{
    struct answer_stream *stream = &request->stream;
    struct pollfd polled[] = { { request_socket(request), socket_peer_closed, 0 }, { stream->fd, POLLIN, 0 } };
    int ready = poll(polled, COUNT_OF(polled), stream->has_more ? 0 : KEEPALIVE_MS);
    if ((ready < 0 && errno != EINTR) || polled[0].revents)
        return -CORDON_ERROR_GONE;
    int status = check_token_now_and_then(request);
    if (status == 0 && (stream->has_more || polled[1].revents))
        status = stream->produce(request);
    else if (status == 0 && stream->keepalive)
        status = reply_emit(request, json_incref(stream->keepalive));
    return status == 0 ? 0 : end_stream(request, status);
}

static ssize_t read_stream(void *owner, uint64_t position, char *room, size_t capacity)
{
    struct request *request = owner;
    struct answer_stream *stream = &request->stream;
    int status = 0;
    (void)position;
    if (stream->sent == stream->out.size) {
        stream->sent = 0;
        buffer_truncate(&stream->out, 0);
        request_set_busy(request, true);
        while (status >= 0 && !stream->ended && stream->out.size == 0)
            status = advance(request);
        request_set_busy(request, false);
    }
    size_t left = stream->out.size - stream->sent;
    if (status < 0 || left == 0)
        return status < 0 ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    size_t size = left < capacity ? left : capacity;
    memcpy(room, stream->out.data + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

int reply_stream(struct request *request, int fd, producer *produce)
{
    const char *connect = connect_call_is_binary(request) ? "application/connect+proto" : "application/connect+json";
    const char *framed = request->dialect == DIALECT_CONNECT_STREAM ? connect : "application/x-ndjson";
    request->stream.fd = fd;
    request->stream.produce = produce;
    request->stream.token_checked_ms = clock_now_ms();
    return reply_with(
        request, MHD_HTTP_OK, request->stream.is_raw ? "application/octet-stream" : framed,
        mhd.create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, request, NULL));
}

int reply_single(struct request *request, json_t *message)
{
    if (reply_emit(request, message) < 0 || end_stream(request, 0) < 0)
        return request_failed(request);
    return reply_stream(request, -1, NULL);
}

void reply_failure(struct request *request, bool in_call)
{
    envd_ending_explain(request);
    unsigned status = status_of_failure(request);
    if (status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        say("%s %s: %s", request->route->method, request->route->pattern, request->error.message);
    if (in_call && request->dialect == DIALECT_CONNECT_STREAM && end_stream(request, request_failed(request)) == 0)
        reply_stream(request, -1, NULL);
    else
        reply_json(request, status, describe_failure(request, status));
}
