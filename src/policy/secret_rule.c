#include "policy/secret_rule.h"

#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

int secret_host_parse(const char *text, struct host_pattern *host, cordon_error *error)
{
    int status = host_pattern_parse(text, host, error);
    if (status < 0)
        return status;
    if (host->kind == HOST_RANGE && host->range.bits != ADDRESS_BITS)
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is a range, but a secret is for a name or one address",
                    text);
    if (!host->port)
        host->port = PORT_HTTPS;
    return 0;
}

int secret_rule_parse(const char *text, struct secret_rule *rule, cordon_error *error)
{
    size_t length = strspn(text, NAME_CHARACTERS);
    *rule = (struct secret_rule){ .optional = text[length] == '?' };
    const char *at = text + length + rule->optional;
    if (length == 0 || length >= sizeof(rule->name) || strchr(DIGITS, text[0]) || *at != '@' || !at[1])
        return fail(error, CORDON_ERROR_INVALID,
                    "write NAME@HOST or NAME@HOST:PORT, where NAME is a variable of yours that holds the value");
    memcpy(rule->name, text, length);
    return secret_host_parse(at + 1, &rule->host, error);
}
