#include "network/secrets/http/request.h"

#include "base/scope.h"
#include "base/text.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>

/* Written anew, so that the framing is the one that was read, and no answer comes in a form that cannot be searched. */
#define REPLACED_FIELDS                                                                                                \
    " connection content-length transfer-encoding te upgrade http2-settings accept-encoding sec-websocket-extensions "

/* No credential goes in these. Servers route by them, log them, store them or show them to others. */
#define PUBLIC_FIELDS                                                                                                  \
    " host origin referer user-agent from via forwarded x-forwarded-for x-forwarded-host x-forwarded-proto x-real-ip " \
    "x-original-url x-request-id request-id x-correlation-id idempotency-key traceparent tracestate baggage accept "   \
    "accept-language range if-match if-none-match content-type content-disposition content-language link slug "        \
    "destination access-control-request-headers access-control-request-method sec-websocket-key "

#define BASIC_SCHEME "Basic "

/* One address may serve many sites, and the Host header would take the secret to any of them. */
static bool names_origin(const struct http_origin *origin, const char *host)
{
    struct host_pattern named;
    struct address address;
    if (host_pattern_parse(host, &named, NULL) < 0 || (named.port && named.port != origin->port))
        return false;
    if (address_parse(origin->host, &address))
        return named.kind == HOST_RANGE && !strchr(host, '/') && host_pattern_matches_address(&named, &address);
    return named.kind == HOST_NAME && text_equal(named.name, origin->host);
}

static const char *check(const struct http_origin *origin, struct http_reader *reader)
{
    const char *host = http_reader_field(reader, "host");
    const char *target = reader->target.size ? reader->target.data : "";
    if (reader->fault)
        return reader->fault;
    if (reader->parser.method == HTTP_CONNECT || reader->parser.method == HTTP_TRACE)
        return "CONNECT and TRACE are not passed on";
    if (target[0] != '/' && !text_equal(target, "*"))
        return "its target is not a path";
    if (host ? !names_origin(origin, host) : reader->parser.http_minor > 0)
        return "its Host header names another server";
    return NULL;
}

/* In one pass, so that a value is never searched for placeholders. Returns whether there was one. */
static bool substitute(const struct http_origin *origin, const char *text, size_t size, struct buffer *out)
{
    bool found = false;
    for (const char *end = text + size; text < end && !out->failed;) {
        const struct secret *first = NULL;
        const char *place = end;
        for (size_t i = 0; i < origin->secret_count; i++) {
            const char *placeholder = origin->secrets[i]->placeholder;
            const char *at = memmem(text, (size_t)(end - text), placeholder, strlen(placeholder));
            if (at && at < place) {
                place = at;
                first = origin->secrets[i];
            }
        }
        buffer_add(out, text, (size_t)(place - text));
        if (!first)
            break;
        buffer_add_text(out, first->value);
        text = place + strlen(first->placeholder);
        found = true;
    }
    return found;
}

static bool substitute_in_basic(const struct http_origin *origin, const char *value, struct buffer *out)
{
    AUTO(buffer_free) struct buffer real = { 0 };
    size_t size = strlen(value);
    if (strncasecmp(value, BASIC_SCHEME, strlen(BASIC_SCHEME)) != 0)
        return false;
    AUTO_FREE char *credentials = malloc(size);
    if (!credentials ||
        sodium_base642bin((unsigned char *)credentials, size, value + strlen(BASIC_SCHEME), size - strlen(BASIC_SCHEME),
                          " =", &size, NULL, sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0 ||
        !substitute(origin, credentials, size, &real))
        return false;
    size_t capacity = sodium_base64_encoded_len(real.size, sodium_base64_VARIANT_ORIGINAL);
    buffer_add_text(out, BASIC_SCHEME);
    out->failed |= real.failed;
    char *room = buffer_reserve(out, capacity);
    if (room) {
        sodium_bin2base64(room, capacity, (unsigned char *)real.data, real.size, sodium_base64_VARIANT_ORIGINAL);
        buffer_commit(out, capacity - 1);
    }
    return true;
}

static bool is_set_from(const struct http_origin *origin, size_t first, const char *name)
{
    for (size_t i = first; i < origin->headers.count; i += 2)
        if (strcasecmp(origin->headers.items[i], name) == 0)
            return true;
    return false;
}

static void put_added_headers(const struct http_origin *origin, struct buffer *out)
{
    for (size_t i = 0; i + 1 < origin->headers.count; i += 2)
        if (!is_set_from(origin, i + 2, origin->headers.items[i]))
            http_put_field(out, origin->headers.items[i], origin->headers.items[i + 1]);
}

static void put_field(const struct http_origin *origin, const char *name, const char *value, struct buffer *out)
{
    if (http_name_is_among(name, REPLACED_FIELDS) || is_set_from(origin, 0, name))
        return;
    buffer_add_format(out, "%s: ", name);
    if (http_name_is_among(name, PUBLIC_FIELDS))
        buffer_add_text(out, value);
    else if (!substitute_in_basic(origin, value, out))
        substitute(origin, value, strlen(value), out);
    buffer_add_text(out, "\r\n");
}

/* Part of a compressed body could not be unpacked. */
static void put_accepted_encoding(struct http_reader *reader, struct buffer *out)
{
    bool takes_gzip = false;
    bool wants_part = false;
    for (size_t i = 0; i < reader->fields.count; i += 2) {
        takes_gzip |= strcasecmp(reader->fields.items[i], "accept-encoding") == 0 &&
                      strcasestr(reader->fields.items[i + 1], "gzip");
        wants_part |= strcasecmp(reader->fields.items[i], "range") == 0;
    }
    http_put_field(out, "Accept-Encoding", takes_gzip && !wants_part ? "gzip" : "identity");
}

static void put_framing(const llhttp_t *parser, const struct http_request *request, struct buffer *out)
{
    if (request->is_chunked)
        http_put_field(out, "Transfer-Encoding", "chunked");
    else if (parser->flags & F_CONTENT_LENGTH)
        buffer_add_format(out, "Content-Length: %" PRIu64 "\r\n", parser->content_length);
    if (request->wants_websocket)
        buffer_add_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (parser->flags & (F_CONNECTION_CLOSE | F_CONNECTION_KEEP_ALIVE))
        http_put_field(out, "Connection", parser->flags & F_CONNECTION_CLOSE ? "close" : "keep-alive");
}

const char *http_request_rewrite(const struct http_origin *origin, struct http_reader *reader,
                                 struct http_request *request, struct buffer *out)
{
    const llhttp_t *parser = &reader->parser;
    const char *upgrade = http_reader_field(reader, "upgrade");
    const char *refusal = check(origin, reader);
    if (refusal)
        return refusal;
    *request = (struct http_request){
        .is_head = parser->method == HTTP_HEAD,
        .is_chunked = parser->flags & F_CHUNKED,
        .takes_chunks = parser->http_minor > 0,
        .wants_websocket = parser->upgrade && upgrade && strcasecmp(upgrade, "websocket") == 0,
    };
    buffer_add_format(out, "%s %s HTTP/1.%u\r\n", llhttp_method_name(parser->method), reader->target.data,
                      parser->http_minor);
    for (size_t i = 0; i < reader->fields.count; i += 2)
        put_field(origin, reader->fields.items[i], reader->fields.items[i + 1], out);
    put_added_headers(origin, out);
    put_accepted_encoding(reader, out);
    put_framing(parser, request, out);
    buffer_add_text(out, "\r\n");
    return NULL;
}
