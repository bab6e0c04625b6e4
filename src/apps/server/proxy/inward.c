#include "apps/server/proxy/inward.h"

#include "apps/server/proxy/http_fields.h"
#include "base/http_reader.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

#define HEX_DIGITS "0123456789abcdef"

enum { TOKEN_DIGITS = 64, PASS_DIGITS = 80 };

static bool holds_token(const char *value)
{
    static const char *const prefixes[] = { "cordon_", "e2b_" };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        for (const char *at = value; (at = strstr(at, prefixes[i])); at++)
            if (strspn(at + strlen(prefixes[i]), HEX_DIGITS) >= TOKEN_DIGITS)
                return true;
    return false;
}

/* By their form, so that a program inside keeps an Authorization, X-API-Key or X-Access-Token of its own, and is not
 * shown a token that this request merely had no use for. */
static bool is_credential(const char *name, const char *value)
{
    return strcasecmp(name, TRAFFIC_TOKEN_HEADER) == 0 || holds_token(value) ||
           (strcasecmp(name, "X-Access-Token") == 0 && strspn(value, HEX_DIGITS) == PASS_DIGITS);
}

static bool is_passed_on(const struct inward_request *request, const char *name, const char *value)
{
    return !http_name_is_among(name, " host content-length expect e2b-sandbox-id e2b-sandbox-port ") &&
           !(request->host && strcasecmp(name, "X-Forwarded-Host") == 0) &&
           !http_fields_is_hop_by_hop(&request->fields, name) && !is_credential(name, value);
}

static bool is_plain_target(const char *target)
{
    for (const unsigned char *at = (const unsigned char *)target; *at; at++)
        if (*at <= ' ' || *at == 0x7f)
            return false;
    return target[0] == '/';
}

static int check_syntax(const struct inward_request *request, cordon_error *error)
{
    if (!http_fields_is_token(request->method) || text_equal(request->method, "CONNECT") ||
        !is_plain_target(request->target))
        return fail(error, CORDON_ERROR_INVALID, "the request needs a method other than CONNECT, and a plain path");
    if (request->fields.count / 2 > HTTP_FIELDS_MAX)
        return fail(error, CORDON_ERROR_INVALID, "there are more than %d headers", HTTP_FIELDS_MAX);
    for (size_t i = 0; i + 1 < request->fields.count; i += 2)
        if (!http_fields_is_token(request->fields.items[i]) || strpbrk(request->fields.items[i + 1], "\r\n"))
            return fail(error, CORDON_ERROR_INVALID, "a header is malformed");
    return 0;
}

static int put_framing(struct inward_request *request, struct buffer *out, cordon_error *error)
{
    const char *length;
    const char *coding;
    size_t count = http_fields_find(&request->fields, "Content-Length", &length) +
                   http_fields_find(&request->fields, "Transfer-Encoding", &coding);
    if (count > 1 || (coding && strcasecmp(coding, "chunked") != 0) ||
        (length && (!length[0] || length[strspn(length, "0123456789")])))
        return fail(error, CORDON_ERROR_INVALID, "a body takes one Content-Length, or Transfer-Encoding: chunked");
    request->is_chunked = coding;
    if (count)
        http_put_field(out, coding ? "Transfer-Encoding" : "Content-Length", coding ? "chunked" : length);
    /* No other protocol, since h2c would carry further requests, and their credentials, past this function. */
    request->wants_websocket = text_equal(request->method, "GET") && !coding &&
                               (!length || !length[strspn(length, "0")]) &&
                               http_fields_list_has(&request->fields, "Upgrade", "websocket") &&
                               http_fields_list_has(&request->fields, "Connection", "upgrade");
    buffer_add_text(out, request->wants_websocket ? "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                                                  : "Connection: close\r\n");
    return 0;
}

static int put_origin(const struct inward_request *request, struct buffer *out, cordon_error *error)
{
    const char *host;
    const char *scheme;
    if (http_fields_find(&request->fields, "Host", &host) > 1)
        return fail(error, CORDON_ERROR_INVALID, "the Host is given twice");
    host = host && !holds_token(host) ? host : "localhost";
    http_put_field(out, "Host", request->host ? request->host : host);
    if (request->host)
        http_put_field(out, "X-Forwarded-Host", host);
    if (!http_fields_find(&request->fields, "X-Forwarded-Proto", &scheme))
        http_put_field(out, "X-Forwarded-Proto", request->is_tls ? "https" : "http");
    return 0;
}

int inward_write_head(struct inward_request *request, struct buffer *out, cordon_error *error)
{
    int status = check_syntax(request, error);
    if (status < 0)
        return status;
    buffer_add_format(out, "%s %s HTTP/1.1\r\n", request->method, request->target);
    if ((status = put_origin(request, out, error)) < 0 || (status = put_framing(request, out, error)) < 0)
        return status;
    for (size_t i = 0; i + 1 < request->fields.count; i += 2)
        if (is_passed_on(request, request->fields.items[i], request->fields.items[i + 1]))
            http_put_field(out, request->fields.items[i], request->fields.items[i + 1]);
    buffer_add_text(out, "\r\n");
    return out->failed || request->fields.failed ? fail_memory(error) : 0;
}
