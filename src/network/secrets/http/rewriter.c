#include "network/secrets/http/rewriter.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { COMPRESSED_STEP_BYTES = 1024 };

/* The client is told why, unless it is in the middle of a response. */
static void refuse(struct rewriter *rewriter, const char *status, const char *what, const char *cause)
{
    char target[ENDPOINT_TEXT_SIZE];
    if (rewriter->is_done)
        return;
    rewriter->is_done = true;
    rewriter->is_cut_short = rewriter->has_response_begun;
    text_print(rewriter->fault, sizeof(rewriter->fault), "%s %s, which has a secret, was refused: %s", what,
               endpoint_format(rewriter->origin->host, rewriter->origin->port, target), cause);
    if (!rewriter->has_response_begun)
        buffer_add_format(&rewriter->to_client,
                          "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n"
                          "cordon: %s\n",
                          status, strlen("cordon: \n") + strlen(rewriter->fault), rewriter->fault);
}

/* These two accept NULL for no cause, and return whether to go on. */
static bool check_request(struct rewriter *rewriter, const char *cause)
{
    if (cause)
        refuse(rewriter, "400 Bad Request", "a request to", cause);
    return !rewriter->is_done;
}

static bool check_response(struct rewriter *rewriter, const char *cause)
{
    if (cause)
        refuse(rewriter, "502 Bad Gateway", "a response from", cause);
    return !rewriter->is_done;
}

static enum http_next on_request_head(void *owner)
{
    struct rewriter *rewriter = owner;
    rewriter->is_response_due = check_request(rewriter, http_request_rewrite(rewriter->origin, &rewriter->requests,
                                                                             &rewriter->request, &rewriter->to_server));
    return rewriter->is_response_due ? HTTP_READ_BODY : HTTP_STOP;
}

static bool on_request_body(void *owner, const char *bytes, size_t size)
{
    struct rewriter *rewriter = owner;
    if (rewriter->request.is_chunked)
        http_put_chunk(&rewriter->to_server, bytes, size);
    else
        buffer_add(&rewriter->to_server, bytes, size);
    return true;
}

static const char *check_upgrade(struct rewriter *rewriter)
{
    struct http_reader *reader = &rewriter->responses;
    if (reader->parser.status_code != HTTP_STATUS_SWITCHING_PROTOCOLS)
        return NULL;
    if (!rewriter->request.wants_websocket || !rewriter->requests.is_complete ||
        http_reader_field(reader, "sec-websocket-extensions"))
        return "it switches to a protocol that was not asked for";
    rewriter->is_websocket = true;
    return NULL;
}

static enum http_next on_response_head(void *owner)
{
    struct rewriter *rewriter = owner;
    if (!check_response(rewriter, check_upgrade(rewriter)) ||
        !check_response(rewriter, http_response_begin(&rewriter->response, &rewriter->responses, &rewriter->request)))
        return HTTP_STOP;
    rewriter->has_response_begun = true;
    return rewriter->response.has_body ? HTTP_READ_BODY : HTTP_SKIP_BODY;
}

static bool on_response_body(void *owner, const char *bytes, size_t size)
{
    struct rewriter *rewriter = owner;
    return check_response(rewriter, http_response_add(&rewriter->response, bytes, size));
}

void rewriter_open(struct rewriter *rewriter, const struct http_origin *origin)
{
    static const struct http_handler requests = { HTTP_REQUEST, on_request_head, on_request_body };
    static const struct http_handler responses = { HTTP_RESPONSE, on_response_head, on_response_body };
    *rewriter = (struct rewriter){
        .origin = origin,
        .requests = { &requests, rewriter },
        .responses = { &responses, rewriter },
        .response = { &rewriter->redactor, &rewriter->to_client },
        .websocket = { &rewriter->redactor, &rewriter->to_client },
    };
    http_reader_begin(&rewriter->requests);
    http_reader_begin(&rewriter->responses);
    for (size_t i = 0; i < origin->secret_count; i++)
        redactor_add(&rewriter->redactor, origin->secrets[i]);
}

void rewriter_close(struct rewriter *rewriter)
{
    http_reader_free(&rewriter->requests);
    http_reader_free(&rewriter->responses);
    http_response_free(&rewriter->response);
    websocket_free(&rewriter->websocket);
    redactor_free(&rewriter->redactor);
    buffer_free(&rewriter->to_server);
    buffer_free(&rewriter->to_client);
    buffer_free(&rewriter->unread);
}

/* Returns how many bytes it took. */
static size_t read_requests(struct rewriter *rewriter, const char *bytes, size_t size)
{
    struct http_reader *reader = &rewriter->requests;
    size_t taken = 0;
    if (rewriter->is_websocket) {
        buffer_add(&rewriter->to_server, bytes, size);
        return size;
    }
    while (taken < size && !rewriter->is_done && !(reader->is_complete && rewriter->is_response_due)) {
        if (reader->is_complete)
            http_reader_begin(reader);
        ssize_t more = http_reader_feed(reader, bytes + taken, size - taken);
        if (!check_request(rewriter, more < 0 ? reader->fault : NULL))
            break;
        taken += (size_t)more;
        if (reader->is_complete && rewriter->request.is_chunked)
            http_put_last_chunk(&rewriter->to_server, reader);
    }
    return taken;
}

/* Nothing goes out of a buffer that lacks some of its bytes. */
static void check_memory(struct rewriter *rewriter)
{
    if (!rewriter->to_server.failed && !rewriter->to_client.failed && !rewriter->unread.failed)
        return;
    buffer_free(&rewriter->to_server);
    buffer_free(&rewriter->to_client);
    rewriter->is_done = rewriter->is_cut_short = true;
}

void rewriter_from_client(struct rewriter *rewriter, const char *bytes, size_t size)
{
    size_t taken = rewriter->unread.size || rewriter->is_done ? 0 : read_requests(rewriter, bytes, size);
    if (taken < size && !rewriter->is_done)
        buffer_add(&rewriter->unread, bytes + taken, size - taken);
    check_memory(rewriter);
}

static void end_response(struct rewriter *rewriter)
{
    struct buffer *unread = &rewriter->unread;
    if (!check_response(rewriter, http_response_end(&rewriter->response, &rewriter->responses)))
        return;
    rewriter->is_response_due = rewriter->responses.parser.status_code < HTTP_STATUS_OK;
    rewriter->has_response_begun = rewriter->is_websocket;
    rewriter->is_done = rewriter->response.ends_connection;
    http_response_free(&rewriter->response);
    http_reader_begin(&rewriter->responses);
    if (unread->size && !rewriter->is_done)
        buffer_drop_front(unread, read_requests(rewriter, unread->data, unread->size));
}

size_t rewriter_server_step(const struct rewriter *rewriter, size_t most)
{
    bool may_be_compressed = !rewriter->has_response_begun || rewriter->response.is_compressed;
    return may_be_compressed && most > COMPRESSED_STEP_BYTES ? COMPRESSED_STEP_BYTES : most;
}

void rewriter_from_server(struct rewriter *rewriter, const char *bytes, size_t size)
{
    struct http_reader *reader = &rewriter->responses;
    rewriter->is_paused = false;
    while (size && !rewriter->is_done) {
        if (rewriter->is_websocket) {
            check_response(rewriter, websocket_add(&rewriter->websocket, bytes, size));
            break;
        }
        /* What comes unasked is a server's last word on an idle connection. */
        rewriter->is_done = !rewriter->is_response_due;
        ssize_t taken = rewriter->is_done ? 0 : http_reader_feed(reader, bytes, size);
        if (!check_response(rewriter, taken < 0 ? reader->fault : NULL))
            break;
        bytes += taken;
        size -= (size_t)taken;
        if (reader->is_complete)
            end_response(rewriter);
    }
    check_memory(rewriter);
}

bool rewriter_awaits_pause(const struct rewriter *rewriter)
{
    return rewriter->redactor.held.size && !rewriter->to_client.size && !rewriter->is_paused;
}

/* Only where the server itself broke off. Within a chunk or a stated length, a pause is the network's. */
void rewriter_server_paused(struct rewriter *rewriter)
{
    const struct http_reader *reader = &rewriter->responses;
    rewriter->is_paused = true;
    if (rewriter->is_done)
        return;
    if (rewriter->is_websocket)
        websocket_pause(&rewriter->websocket);
    else if (reader->between_chunks || !(reader->parser.flags & (F_CHUNKED | F_CONTENT_LENGTH)))
        http_response_pause(&rewriter->response);
    check_memory(rewriter);
}

void rewriter_server_closed(struct rewriter *rewriter, bool is_orderly)
{
    bool is_in_body = rewriter->has_response_begun && !rewriter->is_websocket && !rewriter->is_done;
    if (is_in_body && is_orderly)
        http_reader_finish(&rewriter->responses);
    if (is_in_body && rewriter->responses.is_complete)
        end_response(rewriter);
    else if (is_in_body)
        http_response_cut(&rewriter->response);
    rewriter->is_cut_short |= !is_orderly;
    rewriter->is_done = true;
    check_memory(rewriter);
}
