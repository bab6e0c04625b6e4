#include "base/http_reader.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

enum { FIELD_OVERHEAD_BYTES = 2, LISTED_NAME_SIZE = 64 };

static int fault(struct http_reader *reader, const char *what)
{
    reader->fault = what;
    return -1;
}

static int collect(struct http_reader *reader, struct buffer *into, const char *bytes, size_t size)
{
    if ((reader->head_bytes += size) > HTTP_MAX_HEAD_BYTES)
        return fault(reader, "its headers are over 128 KiB");
    /* Releases of llhttp differ in what they let through. */
    for (size_t i = 0; i < size; i++)
        if (!bytes[i] || bytes[i] == '\r' || bytes[i] == '\n')
            return fault(reader, "a header holds a line break or a NUL");
    buffer_add(into, bytes, size);
    return into->failed ? fault(reader, "out of memory") : 0;
}

static int on_target(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_reader *reader = parser->data;
    return collect(reader, &reader->target, bytes, size);
}

static int on_text(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_reader *reader = parser->data;
    return collect(reader, &reader->text, bytes, size);
}

static int keep_text(struct http_reader *reader)
{
    strings_add(&reader->fields, reader->text.size ? reader->text.data : "");
    buffer_truncate(&reader->text, 0);
    reader->head_bytes += FIELD_OVERHEAD_BYTES;
    return reader->fields.failed ? fault(reader, "out of memory") : 0;
}

static int on_name_complete(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    if (!reader->text.size || strpbrk(reader->text.data, " \t:") || reader->fields.count % 2)
        return fault(reader, "a header's name is malformed");
    return keep_text(reader);
}

static int on_value_complete(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    while (reader->text.size && strchr(" \t", reader->text.data[reader->text.size - 1]))
        buffer_truncate(&reader->text, reader->text.size - 1);
    return keep_text(reader);
}

static int on_head(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    const char *coding = http_reader_field(reader, "transfer-encoding");
    if (parser->http_major != 1 || parser->http_minor > 1 || reader->fields.count % 2)
        return fault(reader, "it is neither HTTP/1.0 nor HTTP/1.1");
    if (coding && (strcasecmp(coding, "chunked") != 0 || !(parser->flags & F_CHUNKED) || parser->http_minor == 0 ||
                   (parser->flags & F_CONTENT_LENGTH)))
        return fault(reader, "its Transfer-Encoding is not just chunked");
    enum http_next next = reader->fault ? HTTP_STOP : reader->handler->head(reader->owner);
    strings_free(&reader->fields);
    reader->head_bytes = 0;
    return next == HTTP_STOP ? -1 : next == HTTP_SKIP_BODY;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_reader *reader = parser->data;
    reader->between_chunks = false;
    return reader->handler->body(reader->owner, bytes, size) ? 0 : -1;
}

static int on_chunk_complete(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    reader->between_chunks = true;
    return 0;
}

static int on_complete(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    reader->is_complete = true;
    return HPE_PAUSED;
}

void http_reader_free(struct http_reader *reader)
{
    buffer_free(&reader->target);
    buffer_free(&reader->text);
    strings_free(&reader->fields);
}

void http_reader_begin(struct http_reader *reader)
{
    static const llhttp_settings_t settings = {
        .on_url = on_target,
        .on_status = on_target,
        .on_header_field = on_text,
        .on_header_value = on_text,
        .on_header_field_complete = on_name_complete,
        .on_header_value_complete = on_value_complete,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_chunk_complete = on_chunk_complete,
        .on_message_complete = on_complete,
    };
    http_reader_free(reader);
    *reader = (struct http_reader){ .handler = reader->handler, .owner = reader->owner };
    llhttp_init(&reader->parser, reader->handler->type, &settings);
    reader->parser.data = reader;
}

ssize_t http_reader_feed(struct http_reader *reader, const char *bytes, size_t size)
{
    llhttp_errno_t outcome = llhttp_execute(&reader->parser, bytes, size);
    if (outcome == HPE_OK)
        return (ssize_t)size;
    if (outcome == HPE_PAUSED && reader->is_complete)
        return llhttp_get_error_pos(&reader->parser) - bytes;
    if (!reader->fault)
        reader->fault = llhttp_get_error_reason(&reader->parser);
    return -1;
}

void http_reader_finish(struct http_reader *reader)
{
    llhttp_finish(&reader->parser);
}

const char *http_reader_field(struct http_reader *reader, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i + 1 < reader->fields.count; i += 2) {
        if (strcasecmp(reader->fields.items[i], name) != 0)
            continue;
        if (value)
            reader->fault = "it repeats a header that may stand only once";
        value = reader->fields.items[i + 1];
    }
    return value;
}

bool http_name_is_among(const char *name, const char *names)
{
    char word[LISTED_NAME_SIZE];
    return text_print(word, sizeof(word), " %s ", name) && strcasestr(names, word);
}

void http_put_field(struct buffer *out, const char *name, const char *value)
{
    buffer_add_format(out, "%s: %s\r\n", name, value);
}

void http_put_chunk(struct buffer *out, const char *bytes, size_t size)
{
    if (!size)
        return;
    buffer_add_format(out, "%zx\r\n", size);
    buffer_add(out, bytes, size);
    buffer_add_text(out, "\r\n");
}

void http_put_last_chunk(struct buffer *out, const struct http_reader *reader)
{
    buffer_add_text(out, "0\r\n");
    for (size_t i = 0; i + 1 < reader->fields.count; i += 2)
        if (!http_name_is_among(reader->fields.items[i], " host content-length transfer-encoding "))
            http_put_field(out, reader->fields.items[i], reader->fields.items[i + 1]);
    buffer_add_text(out, "\r\n");
}
