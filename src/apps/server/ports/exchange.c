#include "apps/server/ports/exchange.h"

#include "api/tenant_sandbox.h"
#include "apps/server/e2b/e2b_lifecycle.h"
#include "apps/server/interpreter/interpreter.h"
#include "apps/server/ports/websocket.h"
#include "apps/server/proxy/inward.h"
#include "apps/server/proxy/outward.h"
#include "apps/server/sandboxes/traffic.h"
#include "base/http_reader.h"
#include "os/clock.h"
#include "os/socket.h"
#include "os/wait.h"

#include <string.h>
#include <sys/socket.h>

/* libmicrohttpd answers only once it has the whole request, so an answer that begins sooner is held. */
enum { PIECE_BYTES = 64 << 10, EARLY_ANSWER_MAX_BYTES = BODY_MAX_BYTES, TOKEN_CHECK_MS = 1000, QUIET_CHECK_MS = 15000 };

struct exchange {
    int socket;
    bool is_chunked;
    bool refuses_more; /* of the request's body */
    struct outward_answer answer;
    size_t sent; /* of the answer's body */
    uint64_t token_checked_ms;
};

static int check_token_now_and_then(struct request *request)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms - request->exchange->token_checked_ms < TOKEN_CHECK_MS)
        return 0;
    request->exchange->token_checked_ms = now_ms;
    return tenant_is_revoked(&request->tenant) ? refuse(request, MHD_HTTP_FORBIDDEN, "the token has been revoked") : 0;
}

static void receive(struct exchange *exchange)
{
    char piece[PIECE_BYTES];
    ssize_t got = recv(exchange->socket, piece, sizeof(piece), MSG_DONTWAIT);
    if (got > 0)
        outward_feed(&exchange->answer, piece, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        outward_finish(&exchange->answer);
}

/* Waits for one of `events` on the way in, for at most `timeout_ms`, and reads what there is if POLLIN is among them.
 */
static int advance(struct request *request, short events, int timeout_ms)
{
    struct exchange *exchange = request->exchange;
    struct pollfd polled[] = { { request_socket(request), socket_peer_closed, 0 }, { exchange->socket, events, 0 } };
    if (wait_any(polled, COUNT_OF(polled), timeout_ms) < 0 || polled[0].revents)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "the client left");
    if ((events & POLLIN) && (polled[1].revents & ~POLLOUT))
        receive(exchange);
    return check_token_now_and_then(request);
}

/* A server that has answered or closed wants no more, and the client should still hear why. */
static int send_inward(struct request *request, const char *bytes, size_t size)
{
    struct exchange *exchange = request->exchange;
    uint64_t moved_ms = clock_now_ms();
    while (size && !exchange->refuses_more) {
        ssize_t sent = send(exchange->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0) {
            bytes += sent;
            size -= (size_t)sent;
            moved_ms = clock_now_ms();
            continue;
        }
        exchange->refuses_more = (errno != EAGAIN && errno != EINTR) || !outward_is_open(&exchange->answer);
        if (exchange->refuses_more)
            break;
        if (exchange->answer.body.size > EARLY_ANSWER_MAX_BYTES)
            return refuse(request, MHD_HTTP_BAD_GATEWAY,
                          "the server in the sandbox sent over %d MiB before it had read the request",
                          EARLY_ANSWER_MAX_BYTES >> 20);
        if (clock_now_ms() - moved_ms >= request->settings->idle_ms)
            return refuse(request, MHD_HTTP_GATEWAY_TIMEOUT, "the server in the sandbox stopped reading the request");
        int status = advance(request, POLLIN | POLLOUT, TOKEN_CHECK_MS);
        if (status < 0)
            return status;
    }
    return check_token_now_and_then(request);
}

int exchange_feed(struct request *request, const char *bytes, size_t size)
{
    AUTO(buffer_free) struct buffer chunk = { 0 };
    if (!request->exchange->is_chunked)
        return send_inward(request, bytes, size);
    http_put_chunk(&chunk, bytes, size);
    return chunk.failed ? fail_memory(&request->error) : send_inward(request, chunk.data, chunk.size);
}

static ssize_t read_body(void *owner, uint64_t position, char *room, size_t capacity)
{
    struct request *request = owner;
    struct exchange *exchange = request->exchange;
    struct outward_answer *answer = &exchange->answer;
    int status = 0;
    (void)position;
    if (exchange->sent == answer->body.size) {
        exchange->sent = 0;
        buffer_truncate(&answer->body, 0);
        request_set_busy(request, true);
        while (status == 0 && outward_is_open(answer) && !answer->body.size)
            status = advance(request, POLLIN, QUIET_CHECK_MS);
        request_set_busy(request, false);
    }
    size_t left = answer->body.size - exchange->sent;
    if (status < 0 || left == 0)
        return status < 0 || answer->fault ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    size_t size = left < capacity ? left : capacity;
    memcpy(room, answer->body.data + exchange->sent, size);
    exchange->sent += size;
    return (ssize_t)size;
}

static void on_upgraded(void *owner, struct MHD_Connection *connection, void *state, const char *early,
                        size_t early_size, MHD_socket client, struct MHD_UpgradeResponseHandle *handle)
{
    struct request *request = owner;
    struct exchange *exchange = request->exchange;
    (void)connection, (void)state, (void)client;
    websocket_relay(request, exchange->socket, cursor_over(early, early_size),
                    cursor_over(exchange->answer.body.data, exchange->answer.body.size));
    mhd.upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

static struct MHD_Response *make_response(struct request *request)
{
    const struct outward_answer *answer = &request->exchange->answer;
    if (answer->status != MHD_HTTP_SWITCHING_PROTOCOLS)
        return mhd.create_response_from_callback(answer->has_length ? answer->length : MHD_SIZE_UNKNOWN, PIECE_BYTES,
                                                 read_body, request, NULL);
    struct MHD_Response *response = mhd.create_response_for_upgrade(on_upgraded, request);
    if (response)
        mhd.add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "websocket");
    return response;
}

/* Caches in front obey these before they do a Cache-Control. */
static bool orders_a_cache(const char *name)
{
    return strcasestr(name, "cache-control") || http_name_is_among(name, " surrogate-control x-accel-expires ");
}

/* An answer that was asked for by headers goes out under the server's own name. There no cache may keep it, and
 * no browser may take it for a page of that origin. */
static void add_answer_fields(struct request *request)
{
    const struct strings *fields = &request->exchange->answer.fields;
    bool has_own_name = request->target.domain[0];
    for (size_t i = 0; i < fields->count; i += 2) {
        const char *value = fields->items[i + 1];
        /* The library takes no empty value. */
        if (has_own_name || !orders_a_cache(fields->items[i]))
            mhd.add_response_header(request->response, fields->items[i], value[0] ? value : " ");
    }
    if (has_own_name)
        return;
    mhd.add_response_header(request->response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    mhd.add_response_header(request->response, "Content-Security-Policy", "sandbox");
}

static int answer_client(struct request *request)
{
    static const char last_chunk[] = "0\r\n\r\n";
    const struct outward_answer *answer = &request->exchange->answer;
    int status = request->exchange->is_chunked ? send_inward(request, last_chunk, strlen(last_chunk)) : 0;
    while (status == 0 && !answer->status && outward_is_open(answer))
        status = advance(request, POLLIN, QUIET_CHECK_MS);
    if (status < 0)
        return status;
    if (!answer->status)
        return refuse(request, MHD_HTTP_BAD_GATEWAY, "the server in the sandbox gave no valid answer: %s",
                      answer->fault);
    if (!(request->response = make_response(request)))
        return fail_memory(&request->error);
    request->status = answer->status;
    add_answer_fields(request);
    return 0;
}

/* A NUL becomes a line break, which is refused. */
static enum MHD_Result add_field(void *fields, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                 const char *value, size_t value_size)
{
    (void)kind;
    strings_add(fields, name);
    strings_add(fields, value && strlen(name) == name_size && strlen(value) == value_size ? value : "\n");
    return MHD_YES;
}

static int write_head(struct request *request, const char *method, struct buffer *head)
{
    char host[ENDPOINT_TEXT_SIZE];
    struct exchange *exchange = request->exchange;
    struct inward_request inward = { .method = method,
                                     .target = request->raw_target,
                                     .host = traffic_masked_host(request, host),
                                     .is_tls = request->settings->key.size > 0 };
    mhd.get_connection_values_n(request->connection, MHD_HEADER_KIND, add_field, &inward.fields);
    int status = inward_write_head(&inward, head, &request->error);
    strings_free(&inward.fields);
    exchange->is_chunked = inward.is_chunked;
    exchange->answer.may_upgrade = inward.wants_websocket;
    exchange->answer.is_for_head = text_equal(method, "HEAD");
    return status;
}

static int connect_inside(struct request *request)
{
    cordon_error *error = &request->error;
    int socket = cordon_sandbox_connect(request->sandbox, request->target.port, error);
    if (socket < 0 && tenant_sandbox_error_is_pause(error) &&
        (socket = e2b_lifecycle_wake(request->sandbox, error)) == 0)
        socket = cordon_sandbox_connect(request->sandbox, request->target.port, error);
    if (socket < 0 && error->system_errno == ECONNREFUSED &&
        interpreter_serves(request->target.port, request->raw_target)) {
        /* Not a 502, which clients reword as a timeout of the sandbox. */
        if (interpreter_start(request->sandbox, error) < 0)
            return error->code == CORDON_ERROR_GONE ? traffic_refuse_missing(request) : request_failed(request);
        request_forget_failure(request);
        socket = cordon_sandbox_connect(request->sandbox, request->target.port, error);
    }
    if (socket >= 0)
        return socket;
    if (error->code == CORDON_ERROR_GONE)
        return traffic_refuse_missing(request);
    if (error->system_errno == ECONNREFUSED)
        return refuse(request, MHD_HTTP_BAD_GATEWAY, "The sandbox is running but port is not open");
    if (error->code != CORDON_ERROR_REFUSED)
        request->status = error->code == CORDON_ERROR_LIMIT ? MHD_HTTP_TOO_MANY_REQUESTS : MHD_HTTP_BAD_GATEWAY;
    return socket;
}

int exchange_begin(struct request *request, const char *method)
{
    static const struct route route = { "*", "PORT-ID", DIALECT_E2B, .handle = answer_client };
    AUTO(buffer_free) struct buffer head = { 0 };
    request->route = &route;
    request->dialect = route.dialect;
    int status = traffic_admit(request);
    if (status < 0)
        return status;
    struct exchange *exchange = request->exchange = malloc(sizeof(*exchange));
    if (!exchange)
        return fail_memory(&request->error);
    *exchange = (struct exchange){ .socket = -1, .token_checked_ms = clock_now_ms() };
    outward_begin(&exchange->answer);
    if ((status = write_head(request, method, &head)) < 0 || (status = connect_inside(request)) < 0)
        return status;
    exchange->socket = status;
    return send_inward(request, head.data, head.size);
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    close_fd(&exchange->socket);
    outward_free(&exchange->answer);
    free(exchange);
}
