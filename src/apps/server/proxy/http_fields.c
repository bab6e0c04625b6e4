#include "apps/server/proxy/http_fields.h"

#include "base/http_reader.h"

#include <string.h>
#include <strings.h>

bool http_fields_is_token(const char *text)
{
    return text[0] &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~")];
}

size_t http_fields_find(const struct strings *fields, const char *name, const char **value)
{
    size_t count = 0;
    *value = NULL;
    for (size_t i = 0; i + 1 < fields->count; i += 2)
        if (strcasecmp(fields->items[i], name) == 0 && count++ == 0)
            *value = fields->items[i + 1];
    return count;
}

static bool list_has(const char *list, const char *word)
{
    size_t wanted = strlen(word);
    for (size_t length; (length = strcspn(list += strspn(list, ", \t"), ", \t")); list += length)
        if (length == wanted && strncasecmp(list, word, length) == 0)
            return true;
    return false;
}

bool http_fields_list_has(const struct strings *fields, const char *name, const char *word)
{
    for (size_t i = 0; i + 1 < fields->count; i += 2)
        if (strcasecmp(fields->items[i], name) == 0 && list_has(fields->items[i + 1], word))
            return true;
    return false;
}

bool http_fields_is_hop_by_hop(const struct strings *fields, const char *name)
{
    return http_name_is_among(name, " connection keep-alive proxy-authenticate proxy-authorization proxy-connection te "
                                    "trailer transfer-encoding upgrade http2-settings ") ||
           http_fields_list_has(fields, "Connection", name);
}
