#include "policy/hub_url.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { URL_MAX_BYTES = 1024, MAX_PORT = 65535 };

/* HOST or [ADDRESS], and an optional :PORT. libcurl judges the name itself. */
static bool is_authority(const char *text, size_t length)
{
    const char *end = text + length;
    const char *close = text[0] == '[' ? memchr(text, ']', length) : NULL;
    const char *rest = close ? close + 1 : text + strcspn(text, ":/[]");
    if (rest == text || rest == end)
        return rest != text;
    unsigned long port = strtoul(rest + 1, NULL, 10);
    return *rest == ':' && rest + 1 + strspn(rest + 1, "0123456789") == end && port > 0 && port <= MAX_PORT;
}

int hub_url_parse(const char *text, char **url, cordon_error *error)
{
    const char *scheme = strncasecmp(text, "https://", 8) == 0 ? "https://" : "http://";
    size_t length = strlen(text);
    if (length > URL_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "the URL is longer than %d bytes", URL_MAX_BYTES);
    if (strncasecmp(text, scheme, strlen(scheme)) != 0)
        return fail(error, CORDON_ERROR_INVALID, "the URL must start with https:// or http://");
    const char *rest = text + strlen(scheme);
    length = strlen(rest);
    if (memchr(rest, '@', strcspn(rest, "/")))
        return fail(error, CORDON_ERROR_INVALID, "the URL holds a user or password: put those in ~/.netrc");
    for (const char *at = rest; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("?#\\\x7f", *at))
            return fail(error, CORDON_ERROR_INVALID, "the URL must have no space, backslash, query or fragment");
    if (!is_authority(rest, strcspn(rest, "/")))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' has no valid host and port", text);
    while (rest[length - 1] == '/')
        length--;
    *url = text_format("%s%.*s", scheme, (int)length, rest);
    return *url ? 0 : fail_memory(error);
}
