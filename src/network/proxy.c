#include "network/proxy.h"

#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

enum { URL_MAX_BYTES = 8192 };

static const char blanks[] = " \t\r\n";

/* A percent sign that starts no escape stands for itself, as it does for curl. Returns the new length. */
static size_t unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at; out++) {
        unsigned char byte;
        bool escaped = at[0] == '%' && at[1] && sodium_hex2bin(&byte, 1, at + 1, 2, NULL, NULL, NULL) == 0;
        *out = (char)(escaped ? byte : *at);
        at += escaped ? 3 : 1;
    }
    return (size_t)(out - text);
}

static int set_credentials(struct proxy *proxy, const char *userinfo, cordon_error *error)
{
    AUTO_FREE char *plain = text_format("%s%s", userinfo, strchr(userinfo, ':') ? "" : ":");
    if (!plain)
        return fail_memory(error);
    size_t length = unescape(plain);
    size_t size = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
    if (!(proxy->credentials = malloc(size)))
        return fail_memory(error);
    sodium_bin2base64(proxy->credentials, size, (unsigned char *)plain, length, sodium_base64_VARIANT_ORIGINAL);
    return 0;
}

static int parse_url(struct proxy *proxy, char *url, cordon_error *error)
{
    char *rest = strncasecmp(url, "http://", strlen("http://")) == 0 ? url + strlen("http://") : url;
    if (rest == url && strstr(url, "://"))
        return fail(error, CORDON_ERROR_INVALID,
                    "HTTPS_PROXY names a kind of proxy that Cordon cannot use: give an http:// one, or unset it");
    char *at = strrchr(rest, '@');
    char *host = at ? at + 1 : rest;
    host[strcspn(host, "/")] = '\0';
    struct host_pattern pattern;
    if (host_pattern_parse(host, &pattern, NULL) < 0 || pattern.kind == HOST_SUFFIX)
        return fail(error, CORDON_ERROR_INVALID, "HTTPS_PROXY is not of the form http://[USER:PASSWORD@]HOST[:PORT]");
    if (pattern.kind == HOST_RANGE)
        address_format(&pattern.range.first, proxy->host);
    else
        memcpy(proxy->host, pattern.name, sizeof(proxy->host));
    proxy->port = pattern.port ? pattern.port : PORT_HTTP;
    if (!at)
        return 0;
    *at = '\0';
    return set_credentials(proxy, rest, error);
}

/* Other programs share this variable, so an entry that means nothing here is passed over: it excepts no host. */
static int parse_exceptions(struct proxy *proxy, char *list, cordon_error *error)
{
    for (char *entry; (entry = strsep(&list, ", \t\r\n"));) {
        struct host_pattern pattern;
        proxy->except_all |= text_equal(entry, "*");
        if (host_pattern_parse(entry + (entry[0] == '.'), &pattern, NULL) < 0)
            continue;
        struct host_rule *rule = array_append(&proxy->exceptions.items, &proxy->exceptions.count, sizeof(*rule));
        if (!rule)
            return fail_memory(error);
        rule->pattern = pattern;
    }
    return 0;
}

int proxy_parse(const char *url, const char *exceptions, struct proxy *proxy, cordon_error *error)
{
    *proxy = (struct proxy){ 0 };
    if (!url || !*(url += strspn(url, blanks)))
        return 0;
    if (strlen(url) > URL_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "HTTPS_PROXY is over the limit of %d bytes", URL_MAX_BYTES);
    AUTO_FREE char *url_copy = strdup(url);
    AUTO_FREE char *list = strdup(exceptions ? exceptions : "");
    if (!url_copy || !list)
        return fail_memory(error);
    int status = parse_url(proxy, url_copy, error);
    return status < 0 ? status : parse_exceptions(proxy, list, error);
}

static const char *either_variable(const char *preferred, const char *other)
{
    const char *value = getenv(preferred);
    return value && *value ? value : getenv(other);
}

int proxy_from_environment(struct proxy *proxy, cordon_error *error)
{
    return proxy_parse(either_variable("https_proxy", "HTTPS_PROXY"), either_variable("no_proxy", "NO_PROXY"), proxy,
                       error);
}

void proxy_free(struct proxy *proxy)
{
    free(proxy->credentials);
    free(proxy->exceptions.items);
    *proxy = (struct proxy){ 0 };
}

/* In NO_PROXY a name stands for itself and all beneath it, however it is written. */
static bool excepts_name(struct host_pattern pattern, const char *name)
{
    if (pattern.kind == HOST_RANGE)
        return false;
    pattern.kind = HOST_SUFFIX;
    return text_equal(name, pattern.name) || host_pattern_matches_name(&pattern, name);
}

bool proxy_serves(const struct proxy *proxy, const char *host, uint16_t port)
{
    struct address address;
    if (!proxy->port || proxy->except_all)
        return false;
    bool is_address = address_parse(host, &address);
    if (is_address ? address_is_loopback(&address) : text_equal(host, "localhost"))
        return false;
    for (size_t i = 0; i < proxy->exceptions.count; i++) {
        const struct host_pattern *pattern = &proxy->exceptions.items[i].pattern;
        if ((!pattern->port || pattern->port == port) &&
            (is_address ? host_pattern_matches_address(pattern, &address) : excepts_name(*pattern, host)))
            return false;
    }
    return true;
}

void proxy_put_request(const struct proxy *proxy, const char *host, uint16_t port, struct buffer *request)
{
    char target[ENDPOINT_TEXT_SIZE];
    endpoint_format(host, port, target);
    buffer_add_format(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    if (proxy->credentials)
        buffer_add_format(request, "Proxy-Authorization: Basic %s\r\n", proxy->credentials);
    buffer_add_text(request, "\r\n");
}

/* False if no whole line is left. The line comes without its ending. */
static bool next_line(struct cursor *bytes, struct cursor *line)
{
    const uint8_t *end = bytes->left ? memchr(bytes->at, '\n', bytes->left) : NULL;
    if (!end)
        return false;
    *line = cursor_slice(bytes, (size_t)(end - bytes->at));
    cursor_u8(bytes);
    line->left -= line->left && end[-1] == '\r';
    return true;
}

static int read_status(struct cursor line)
{
    const char *version = cursor_bytes(&line, strlen("HTTP/1.x "));
    if (!version || memcmp(version, "HTTP/1.", strlen("HTTP/1.")) != 0)
        return -1;
    int status = 0;
    for (int i = 0; i < 3; i++) {
        uint8_t digit = cursor_u8(&line);
        if (digit < '0' || digit > '9')
            return -1;
        status = 10 * status + (digit - '0');
    }
    return status >= 100 && (!line.left || cursor_u8(&line) == ' ') ? status : -1;
}

int proxy_read_reply(struct cursor *bytes)
{
    int incomplete = bytes->left < PROXY_MAX_REPLY_BYTES ? 0 : -1;
    int status = 0;
    while (status < 200) {
        struct cursor line;
        if (!next_line(bytes, &line))
            return incomplete;
        if ((status = read_status(line)) < 0)
            return -1;
        while (line.left)
            if (!next_line(bytes, &line))
                return incomplete;
    }
    return status;
}
