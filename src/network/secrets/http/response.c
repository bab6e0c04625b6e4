#include "network/secrets/http/response.h"

#include "base/scope.h"

#include <strings.h>

enum { INFLATE_BYTES = 32 * 1024, ZLIB_OR_GZIP_WINDOW = MAX_WBITS + 32 };

/* They describe the compressed bytes. */
#define COMPRESSION_FIELDS " content-encoding content-length content-md5 content-digest repr-digest digest "

static bool may_have_body(unsigned status, const struct http_request *request)
{
    return !request->is_head && status >= HTTP_STATUS_OK && status != HTTP_STATUS_NO_CONTENT &&
           status != HTTP_STATUS_NOT_MODIFIED;
}

static const char *choose_framing(struct http_response *response, struct http_reader *reader,
                                  const struct http_request *request)
{
    const llhttp_t *parser = &reader->parser;
    const char *coding = http_reader_field(reader, "content-encoding");
    response->has_body = may_have_body(parser->status_code, request);
    if (reader->fault || !response->has_body)
        return reader->fault;
    if (coding && coding[0] && strcasecmp(coding, "identity") != 0) {
        if (!http_name_is_among(coding, " gzip x-gzip deflate "))
            return "it is compressed in a way that was not asked for, and cannot be searched for the secret";
        if (inflateInit2(&response->gzip, ZLIB_OR_GZIP_WINDOW) != Z_OK)
            return "out of memory";
        response->is_compressed = true;
    }
    bool has_length = (parser->flags & F_CONTENT_LENGTH) && !response->is_compressed;
    bool is_framed = parser->flags & (F_CONTENT_LENGTH | F_CHUNKED);
    response->is_chunked = is_framed && !has_length && request->takes_chunks && parser->http_minor > 0;
    response->ends_connection = !has_length && !response->is_chunked;
    return NULL;
}

static bool is_replaced(const struct http_response *response, const char *name)
{
    /* Alt-Svc would send the client where no secret is added. */
    return strcasecmp(name, "alt-svc") == 0 || (response->has_body && strcasecmp(name, "transfer-encoding") == 0) ||
           (response->ends_connection && strcasecmp(name, "connection") == 0) ||
           (response->is_compressed && http_name_is_among(name, COMPRESSION_FIELDS));
}

static void put_redacted(struct http_response *response, const struct buffer *text)
{
    response->out->failed |= text->failed;
    redactor_copy(response->redactor, text->data, text->size, response->out);
}

const char *http_response_begin(struct http_response *response, struct http_reader *reader,
                                const struct http_request *request)
{
    AUTO(buffer_free) struct buffer head = { 0 };
    const char *refusal = choose_framing(response, reader, request);
    if (refusal)
        return refusal;
    buffer_add_format(&head, "HTTP/1.%u %03u %s\r\n", reader->parser.http_minor, reader->parser.status_code,
                      reader->target.size ? reader->target.data : "");
    for (size_t i = 0; i < reader->fields.count; i += 2)
        if (!is_replaced(response, reader->fields.items[i]))
            http_put_field(&head, reader->fields.items[i], reader->fields.items[i + 1]);
    if (response->is_chunked)
        http_put_field(&head, "Transfer-Encoding", "chunked");
    if (response->ends_connection)
        http_put_field(&head, "Connection", "close");
    buffer_add_text(&head, "\r\n");
    put_redacted(response, &head);
    return NULL;
}

static void put_cleared(struct http_response *response)
{
    struct buffer *cleared = &response->cleared;
    response->out->failed |= cleared->failed;
    if (response->is_chunked)
        http_put_chunk(response->out, cleared->data, cleared->size);
    else if (cleared->size)
        buffer_add(response->out, cleared->data, cleared->size);
    buffer_truncate(cleared, 0);
}

/* A gzip file may have several members. */
static const char *unpack(struct http_response *response, const char *bytes, size_t size)
{
    unsigned char plain[INFLATE_BYTES];
    z_stream *gzip = &response->gzip;
    gzip->next_in = (unsigned char *)bytes;
    gzip->avail_in = (unsigned)size;
    do {
        gzip->next_out = plain;
        gzip->avail_out = sizeof(plain);
        response->is_within_gzip |= gzip->avail_in > 0;
        int outcome = inflate(gzip, Z_SYNC_FLUSH);
        if (outcome != Z_OK && outcome != Z_BUF_ERROR && outcome != Z_STREAM_END)
            return "its compressed body is damaged";
        redactor_feed(response->redactor, (char *)plain, sizeof(plain) - gzip->avail_out, &response->cleared);
        if (outcome == Z_STREAM_END) {
            response->is_within_gzip = false;
            inflateReset(gzip);
        }
    } while (gzip->avail_in || !gzip->avail_out);
    return NULL;
}

const char *http_response_add(struct http_response *response, const char *bytes, size_t size)
{
    const char *refusal = response->is_compressed ? unpack(response, bytes, size) : NULL;
    if (!response->is_compressed)
        redactor_feed(response->redactor, bytes, size, &response->cleared);
    put_cleared(response);
    return refusal;
}

void http_response_pause(struct http_response *response)
{
    redactor_pause(response->redactor, &response->cleared);
    put_cleared(response);
}

void http_response_cut(struct http_response *response)
{
    redactor_cut(response->redactor, &response->cleared);
    put_cleared(response);
}

const char *http_response_end(struct http_response *response, const struct http_reader *reader)
{
    AUTO(buffer_free) struct buffer last = { 0 };
    if (response->is_within_gzip)
        return "its compressed body is cut short";
    redactor_end(response->redactor, &response->cleared);
    put_cleared(response);
    if (response->is_chunked) {
        http_put_last_chunk(&last, reader);
        put_redacted(response, &last);
    }
    return NULL;
}

void http_response_free(struct http_response *response)
{
    if (response->is_compressed)
        inflateEnd(&response->gzip);
    buffer_free(&response->cleared);
    *response = (struct http_response){ .redactor = response->redactor, .out = response->out };
}
