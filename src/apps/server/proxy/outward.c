#include "apps/server/proxy/outward.h"

#include "apps/server/proxy/http_fields.h"

#include <string.h>

/* Besides the framing: what would send a client elsewhere, and what a proxy in front would take as an order. */
#define DROPPED_FIELDS " content-length alt-svc x-accel-redirect x-sendfile "

static const char *keep_fields(struct outward_answer *answer)
{
    const struct strings *fields = &answer->reader.fields;
    size_t bytes = 0;
    if (fields->count / 2 > HTTP_FIELDS_MAX)
        return "it has more than 256 headers";
    for (size_t i = 0; i < fields->count; i += 2) {
        const char *name = fields->items[i];
        if ((bytes += strlen(name) + strlen(fields->items[i + 1]) + strlen(": \r\n")) > OUTWARD_MAX_HEAD_BYTES)
            return "its headers are over 32 KiB";
        if (!http_fields_is_token(name))
            return "a header's name is malformed";
        if (http_name_is_among(name, DROPPED_FIELDS) || http_fields_is_hop_by_hop(fields, name))
            continue;
        strings_add(&answer->fields, name);
        strings_add(&answer->fields, fields->items[i + 1]);
    }
    return answer->fields.failed ? "out of memory" : NULL;
}

static const char *check_head(const struct outward_answer *answer)
{
    const llhttp_t *parser = &answer->reader.parser;
    if (parser->status_code < HTTP_STATUS_CONTINUE || parser->status_code > 999)
        return "its status is out of range";
    if (parser->status_code == HTTP_STATUS_SWITCHING_PROTOCOLS &&
        (!answer->may_upgrade || !http_fields_list_has(&answer->reader.fields, "Upgrade", "websocket")))
        return "it switches to a protocol that was not asked for";
    return (parser->flags & F_CONTENT_LENGTH) && parser->content_length > INT64_MAX ? "it is too long" : NULL;
}

static enum http_next on_head(void *owner)
{
    struct outward_answer *answer = owner;
    const llhttp_t *parser = &answer->reader.parser;
    unsigned status = parser->status_code;
    if ((answer->fault = check_head(answer)))
        return HTTP_STOP;
    if (status < HTTP_STATUS_OK && status != HTTP_STATUS_SWITCHING_PROTOCOLS)
        return HTTP_SKIP_BODY;
    if ((answer->fault = keep_fields(answer)))
        return HTTP_STOP;
    bool never_has_body = status < HTTP_STATUS_OK || status == HTTP_STATUS_NO_CONTENT;
    answer->status = status;
    answer->has_length = never_has_body || (parser->flags & F_CONTENT_LENGTH);
    answer->length = answer->has_length && !never_has_body ? parser->content_length : 0;
    return never_has_body || answer->is_for_head || status == HTTP_STATUS_NOT_MODIFIED ? HTTP_SKIP_BODY
                                                                                       : HTTP_READ_BODY;
}

static bool on_body(void *owner, const char *bytes, size_t size)
{
    struct outward_answer *answer = owner;
    buffer_add(&answer->body, bytes, size);
    if (answer->body.failed)
        answer->fault = "out of memory";
    return !answer->fault;
}

void outward_begin(struct outward_answer *answer)
{
    static const struct http_handler handler = { .type = HTTP_RESPONSE, .head = on_head, .body = on_body };
    answer->reader = (struct http_reader){ .handler = &handler, .owner = answer };
    http_reader_begin(&answer->reader);
}

bool outward_is_open(const struct outward_answer *answer)
{
    return !answer->is_complete && !answer->fault;
}

void outward_feed(struct outward_answer *answer, const char *bytes, size_t size)
{
    while (size && outward_is_open(answer)) {
        ssize_t taken = http_reader_feed(&answer->reader, bytes, size);
        if (taken < 0) {
            if (!answer->fault)
                answer->fault = answer->reader.fault ? answer->reader.fault : "it is not HTTP";
            return;
        }
        bytes += taken;
        size -= (size_t)taken;
        if (answer->reader.is_complete && !answer->status)
            http_reader_begin(&answer->reader); /* that was an interim answer */
        answer->is_complete = answer->reader.is_complete;
    }
    if (size && answer->status == HTTP_STATUS_SWITCHING_PROTOCOLS && !answer->fault)
        on_body(answer, bytes, size);
}

void outward_finish(struct outward_answer *answer)
{
    if (!outward_is_open(answer))
        return;
    http_reader_finish(&answer->reader);
    answer->is_complete = answer->status && answer->reader.is_complete;
    if (!answer->is_complete)
        answer->fault = "the connection was closed before it was whole";
}

void outward_free(struct outward_answer *answer)
{
    http_reader_free(&answer->reader);
    strings_free(&answer->fields);
    buffer_free(&answer->body);
}
