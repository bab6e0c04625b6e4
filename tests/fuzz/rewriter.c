/* Records of u8 what happens | u16 size | bytes, on one connection to a secret's host. */
#include "fuzz.h"

#include "base/text.h"
#include "network/secrets/http/rewriter.h"

#include <string.h>

enum event { CLIENT_SENDS, SERVER_SENDS, SERVER_PAUSES, SERVER_CLOSES, EVENT_COUNT };

#define VALUE "sk-0123456789abcdefghi~k"

static struct secret secret = { "KEY", VALUE, "cordon-00000000000000000", .plain_http = false };
static const struct http_origin origin = { "api.test", 443, { &secret }, .secret_count = 1 };

static bool holds_value(const char *bytes, size_t size)
{
    return size && memmem(bytes, size, VALUE, strlen(VALUE));
}

struct audit {
    struct http_reader reader;
    struct buffer body;
    bool is_head, switches;
};

static void audit_free(struct audit *audit)
{
    http_reader_free(&audit->reader);
    buffer_free(&audit->body);
}

static enum http_next check_request(void *owner)
{
    struct audit *audit = owner;
    const char *host = http_reader_field(&audit->reader, "host");
    const char *agent = http_reader_field(&audit->reader, "user-agent");
    REQUIRE(host ? strncasecmp(host, "api.test", strlen("api.test")) == 0 : audit->reader.parser.http_minor == 0);
    REQUIRE(!strstr(audit->reader.target.data, VALUE) && !(agent && strstr(agent, VALUE)));
    audit->reader.fault = NULL;
    audit->switches = audit->reader.parser.upgrade;
    return HTTP_READ_BODY;
}

static enum http_next check_response(void *owner)
{
    struct audit *audit = owner;
    unsigned status = audit->reader.parser.status_code;
    audit->switches = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    return audit->is_head || status < 200 || status == 204 || status == 304 ? HTTP_SKIP_BODY : HTTP_READ_BODY;
}

static bool collect_body(void *owner, const char *bytes, size_t size)
{
    struct audit *audit = owner;
    buffer_add(&audit->body, bytes, size);
    return true;
}

/* Reads what was sent as its receiver would. Returns whether that is well-formed, up to any change of protocol. */
static bool audit_bodies(const struct http_handler *handler, const struct buffer *sent, bool is_head)
{
    AUTO(audit_free) struct audit audit = { .reader = { handler, &audit }, .is_head = is_head };
    for (size_t at = 0; at < sent->size && !audit.switches;) {
        http_reader_begin(&audit.reader);
        buffer_truncate(&audit.body, 0);
        ssize_t taken = http_reader_feed(&audit.reader, sent->data + at, sent->size - at);
        REQUIRE(!holds_value(audit.body.data, audit.body.size));
        if (taken < 0)
            return false;
        at += (size_t)taken;
    }
    return true;
}

void fuzz_rewriter(struct cursor input)
{
    static const struct http_handler requests = { HTTP_REQUEST, check_request, collect_body };
    static const struct http_handler responses = { HTTP_RESPONSE, check_response, collect_body };
    AUTO(rewriter_close) struct rewriter rewriter;
    AUTO(buffer_free) struct buffer from_client = { 0 };
    rewriter_open(&rewriter, &origin);
    while (input.left) {
        enum event event = cursor_u8(&input) % EVENT_COUNT;
        size_t size = cursor_u16(&input);
        size = size < input.left ? size : input.left;
        AUTO_FREE char *bytes = fuzz_exact_copy(cursor_bytes(&input, size), input.failed ? 0 : size);
        if (input.failed)
            break;
        if (event == CLIENT_SENDS) {
            buffer_add(&from_client, bytes, size);
            rewriter_from_client(&rewriter, bytes, size);
        } else if (event == SERVER_SENDS) {
            rewriter_from_server(&rewriter, bytes, size);
        } else if (event == SERVER_PAUSES) {
            rewriter_server_paused(&rewriter);
        } else {
            rewriter_server_closed(&rewriter, size % 2 == 0);
        }
    }
    /* A WebSocket frame's header, or a message's end, may complete the value by chance. */
    REQUIRE(rewriter.is_websocket || !holds_value(rewriter.to_client.data, rewriter.to_client.size));
    audit_bodies(&responses, &rewriter.to_client, rewriter.request.is_head);
    /* A client that knows the value may send it anywhere, and only the value has a tilde. */
    if (!from_client.size || !memchr(from_client.data, '~', from_client.size))
        REQUIRE(audit_bodies(&requests, &rewriter.to_server, false) || from_client.size > HTTP_MAX_HEAD_BYTES / 2);
}
