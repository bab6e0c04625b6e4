#include "apps/server/http.h"

#include "apps/common/capture.h"
#include "apps/server/core/connect_call.h"
#include "apps/server/core/reply.h"
#include "apps/server/e2b/e2b_lifecycle.h"
#include "apps/server/formats/connect.h"
#include "apps/server/formats/gzip.h"
#include "apps/server/metrics.h"
#include "apps/server/ports/exchange.h"
#include "apps/server/ports/websocket.h"
#include "apps/server/routes.h"
#include "apps/server/sandboxes/access.h"
#include "apps/server/sandboxes/transfer.h"
#include "apps/server/storage/incoming_file.h"
#include "base/units.h"
#include "os/heap.h"
#include "os/socket_options.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

/* Half of a connection's memory is for reading, which makes an upload's pieces as large as the file API's. */
enum { CONNECTION_MEMORY_BYTES = 128 << 10, HEADERS_MAX_BYTES = 32 << 10 };

static bool is_listed(const char *list, const char *name)
{
    for (size_t length; list && (length = strcspn(list, " ")); list += length + 1)
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    return false;
}

static enum MHD_Result check_parameter(void *owner, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                       const char *value, size_t value_size)
{
    struct request *request = owner;
    (void)kind;
    if (strlen(name) != name_size || !is_listed(request->route->query, name))
        error_set(&request->error, CORDON_ERROR_INVALID, "there is no query parameter '%.80s' here", name);
    else if (!value || strlen(value) != value_size)
        error_set(&request->error, CORDON_ERROR_INVALID, "the query parameter '%s' needs a value with no NUL", name);
    else if (value != request_query(request, name))
        error_set(&request->error, CORDON_ERROR_INVALID, "the query parameter '%s' is given twice", name);
    return request->error.code ? MHD_NO : MHD_YES;
}

static uint64_t announced_bytes(const struct request *request)
{
    const char *text = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return text ? strtoull(text, NULL, 10) : 0;
}

static bool is_streamed(const struct request *request)
{
    return request->exchange || (request->route && (request->route->prepare || request->route->feed));
}

static int check_size(struct request *request, uint64_t size)
{
    char text[QUANTITY_TEXT_SIZE];
    uint64_t most = is_streamed(request) ? request->settings->max_upload_bytes : BODY_MAX_BYTES;
    if (size > most)
        return fail(&request->error, CORDON_ERROR_LIMIT, "the body is over the limit of %s", format_size(most, text));
    return 0;
}

/* As curl's `-C -` describes a whole file. */
static bool range_is_whole(const struct request *request, const char *range)
{
    char whole[64];
    uint64_t size = announced_bytes(request);
    text_print(whole, sizeof(whole), "bytes 0-%" PRIu64 "/%" PRIu64, size - 1, size);
    return strcasecmp(range, whole) == 0;
}

/* These say that the body is not the whole file, or that it must not be written regardless. To pass over one would
 * destroy what its sender meant to keep. */
static int check_write_headers(struct request *request)
{
    static const char *const conditions[] = { MHD_HTTP_HEADER_IF_MATCH, MHD_HTTP_HEADER_IF_NONE_MATCH,
                                              MHD_HTTP_HEADER_IF_UNMODIFIED_SINCE };
    const char *range = request_header(request, MHD_HTTP_HEADER_CONTENT_RANGE);
    const char *coding = request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    if (range && (coding || !range_is_whole(request, range)))
        return fail(&request->error, CORDON_ERROR_INVALID,
                    "an upload cannot be resumed or sent in parts: send the whole file, with no Content-Range");
    if (coding && strcasecmp(coding, "chunked") != 0)
        return fail(&request->error, CORDON_ERROR_INVALID, "the only Transfer-Encoding that is supported is chunked");
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (request_header(request, conditions[i]))
            return fail(&request->error, CORDON_ERROR_INVALID, "%s is not supported, so nothing was changed",
                        conditions[i]);
    return 0;
}

static int check_encoding(struct request *request)
{
    const char *encoding = request_header(request, MHD_HTTP_HEADER_CONTENT_ENCODING);
    bool is_envd = request->dialect >= DIALECT_ENVD;
    if (!connect_call_is_binary(request) &&
        (request_has_type(request, "application/proto") || request_has_type(request, "application/connect+proto")))
        return refuse(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "this route does not take that type of body");
    if (!encoding || strcasecmp(encoding, "identity") == 0)
        return 0;
    if (!is_envd || strcasecmp(encoding, "gzip") != 0)
        return refuse(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                      is_envd ? "the only Content-Encoding that is supported is gzip"
                              : "compressed bodies are not supported");
    return (request->inflater = gzip_new_reader()) ? 0 : fail_memory(&request->error);
}

static int check_headers(struct request *request)
{
    if (mhd.get_connection_info(request->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
        HEADERS_MAX_BYTES)
        return refuse(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are over %d bytes",
                      HEADERS_MAX_BYTES);
    if (check_encoding(request) < 0)
        return request_failed(request);
    if (!text_equal(request->route->method, "GET") && check_write_headers(request) < 0)
        return request_failed(request);
    mhd.get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, check_parameter, request);
    return request->error.code ? request_failed(request) : check_size(request, announced_bytes(request));
}

/* A name decides before any header, which a page could set. */
static int find_target(struct request *request)
{
    request->dialect = DIALECT_E2B;
    if (target_from_host(request_header(request, MHD_HTTP_HEADER_HOST), &request->target))
        return 0;
    return target_from_headers(request_header(request, "E2b-Sandbox-Id"), request_header(request, "E2b-Sandbox-Port"),
                               &request->target, &request->error);
}

/* A sandbox's name leads to nothing but that sandbox. */
static int find_route(struct request *request, const char *method, const char *path)
{
    int status = routes_find(request, method, path);
    if (!request->target.domain[0] || request->dialect >= DIALECT_ENVD)
        return status;
    request->route = NULL;
    request->status = 0;
    request->dialect = DIALECT_ENVD;
    return fail(&request->error, CORDON_ERROR_NOT_FOUND, "there is no route %.200s", path);
}

static int admit(struct request *request, const char *method, const char *path)
{
    int status = find_target(request);
    if (status == 0 && target_is_proxied(&request->target))
        return (status = exchange_begin(request, method)) < 0 ? status : check_size(request, announced_bytes(request));
    if (status < 0 || (status = find_route(request, method, path)) < 0 || (status = access_check(request)) < 0 ||
        (status = check_headers(request)) < 0)
        return status;
    bool calls_inside = request->dialect >= DIALECT_ENVD && !text_equal(request->route->pattern, "/health");
    if (calls_inside && (status = e2b_lifecycle_wake(request->sandbox, &request->error)) < 0)
        return status;
    return request->route->prepare ? request->route->prepare(request) : 0;
}

static int pass_on(struct request *request, const char *bytes, size_t size)
{
    if (request->exchange)
        return exchange_feed(request, bytes, size);
    if (request->incoming)
        return incoming_file_feed(request, bytes, size);
    if (request->upload)
        return transfer_feed(request, bytes, size);
    if (request->dialect == DIALECT_PUBLIC) /* a stranger gets no memory */
        return 0;
    if (request->route->feed)
        return connect_call_feed(request, bytes, size, request->route->feed);
    buffer_add(&request->raw_body, bytes, size);
    return request->raw_body.failed ? fail_memory(&request->error) : 0;
}

/* The limit holds both for what is sent and for what that stands for. */
static int take_piece(struct request *request, const char *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    struct cursor piece;
    int status = check_size(request, request->received_bytes);
    if (status < 0 || !request->inflater)
        return status < 0 ? status : pass_on(request, bytes, size);
    while ((status = gzip_read(request->inflater, &input, &piece, &request->error)) > 0)
        if ((status = check_size(request, request->inflated_bytes += piece.left)) < 0 ||
            (status = pass_on(request, (const char *)piece.at, piece.left)) < 0)
            break;
    return status;
}

static int parse_body(struct request *request)
{
    struct connect_frame frame = { .message = cursor_over(request->raw_body.data, request->raw_body.size) };
    if (request->inflater && gzip_check_whole(request->inflater, &request->error) < 0)
        return request_failed(request);
    if (request->route->feed)
        return frame.message.left ? fail(&request->error, CORDON_ERROR_INVALID, "the stream ends within a frame") : 0;
    int status =
        request->dialect == DIALECT_CONNECT_STREAM ? connect_read_request(frame.message, &frame, &request->error) : 0;
    if (status == 0)
        status = connect_call_read_message(request, frame.message, frame.is_compressed);
    buffer_free(&request->raw_body);
    return status;
}

static enum MHD_Result send_answer(struct request *request)
{
    metrics_count_answer(request->dialect, request->status);
    return request->response ? mhd.queue_response(request->connection, request->status, request->response) : MHD_NO;
}

/* Many clients read no answer until they have sent their whole body. So the body of a refused request is read and
 * dropped, within bounds; beyond them the connection is closed. */
static uint64_t most_to_drop(const struct request *request)
{
    bool is_upload = is_streamed(request) && request->tenant.token;
    return (is_upload ? request->settings->max_upload_bytes : BODY_MAX_BYTES) + BODY_MAX_BYTES;
}

static enum MHD_Result on_headers(struct request *request, const char *method, const char *path)
{
    if (admit(request, method, path) >= 0)
        return MHD_YES;
    reply_failure(request, false);
    bool at_once = request_header(request, MHD_HTTP_HEADER_EXPECT) || announced_bytes(request) > most_to_drop(request);
    return at_once || !request->response ? send_answer(request) : MHD_YES;
}

static enum MHD_Result on_piece(struct request *request, const char *bytes, size_t size)
{
    request->received_bytes += size;
    if (request->response)
        return request->received_bytes > most_to_drop(request) ? MHD_NO : MHD_YES;
    if (take_piece(request, bytes, size) >= 0)
        return MHD_YES;
    reply_failure(request, request->route && request->route->feed);
    transfer_free(take_pointer(&request->upload));
    incoming_file_free(request);
    return request->response ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_end_of_body(struct request *request)
{
    if (request->response)
        return send_answer(request);
    if (!request->exchange && parse_body(request) < 0)
        reply_failure(request, false);
    else if (access_check_user(request) < 0 || request->route->handle(request) < 0)
        reply_failure(request, true);
    return send_answer(request);
}

/* Comes before the library takes the target apart. */
static void *on_target(void *settings, const char *target, struct MHD_Connection *connection)
{
    struct request *request = malloc(sizeof(*request));
    if (request)
        *request = (struct request){
            .connection = connection, .settings = settings, .raw_target = strdup(target ? target : ""), .watch = -1
        };
    return request;
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *bytes, size_t *size, void **state)
{
    struct request *request = *state;
    (void)unused, (void)connection, (void)version;
    if (!request || !request->raw_target)
        return MHD_NO;
    bool is_new = !request->has_begun;
    request->has_begun = true;
    request_set_busy(request, true);
    enum MHD_Result result = is_new  ? on_headers(request, method, path)
                             : *size ? on_piece(request, bytes, *size)
                                     : on_end_of_body(request);
    request_set_busy(request, false);
    *size = 0;
    return result;
}

static void on_completed(void *unused, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    struct request *request = take_pointer(state);
    (void)unused, (void)connection, (void)reason;
    if (!request)
        return;
    cordon_logs_free(request->logs);
    capture_free(request->capture);
    cordon_file_free(request->file);
    transfer_free(request->upload);
    incoming_file_free(request);
    exchange_free(request->exchange);
    close_fd(&request->watch);
    if (request->response)
        mhd.destroy_response(request->response);
    json_decref(request->stream.keepalive);
    gzip_free(request->stream.compressor);
    buffer_free(&request->stream.out);
    gzip_free(request->inflater);
    json_decref(request->body);
    buffer_free(&request->raw_body);
    json_decref(request->record);
    cordon_sandbox_free(request->sandbox);
    tenant_free(&request->tenant);
    free(request->raw_target);
    free(request);
}

/* Only the listening thread calls this. */
static void on_connection(void *unused, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    static struct heap_burst burst;
    (void)unused, (void)connection, (void)state;
    heap_follow_burst(&burst, metrics_count_connection(event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1));
}

struct MHD_Daemon *http_start(struct listener *listener, const struct settings *settings, cordon_error *error)
{
    bool tls = settings->key.size > 0;
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, listener->fd, NULL },
        { MHD_OPTION_CONNECTION_LIMIT, (intptr_t)settings->max_connections, NULL },
        { MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)(settings->idle_ms / 1000), NULL },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL },
        { tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, settings->certificate.data },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, settings->key.data },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END, 0, NULL },
    };
    if (websocket_prepare(tls, error) < 0)
        return NULL;
    /* Connections inherit this. Without it a quiet stream would never learn that its client's machine has gone. */
    socket_keep_alive(listener->fd, (int)(settings->idle_ms / 1000));
    if (listen(listener->fd, SOMAXCONN) < 0) {
        error_set_errno(error, "listen on %s", listener->address);
        return NULL;
    }
    json_object_seed(0); /* before there are threads */
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_ALLOW_UPGRADE;
    listener->fd = -1;
    struct MHD_Daemon *server =
        mhd.start_daemon(flags | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, NULL, MHD_OPTION_URI_LOG_CALLBACK,
                         on_target, (void *)settings, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED,
                         on_completed, NULL, MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL, MHD_OPTION_END);
    if (!server && tls)
        error_set(error, CORDON_ERROR_INVALID,
                  "cannot serve TLS: the certificate and key must be in PEM, belong together, and have no passphrase");
    else if (!server)
        error_set_errno(error, "start the HTTP server");
    return server;
}

void http_stop(struct MHD_Daemon *server)
{
    websocket_stop_all();
    mhd.stop_daemon(server);
}
