#include "apps/server/proxy/target.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Returns what follows the port, or NULL. */
static const char *read_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = digits && digits <= 5 ? strtoul(text, NULL, 10) : 0;
    *port = (uint16_t)number;
    return number && number <= UINT16_MAX ? text + digits : NULL;
}

/* Returns what follows the id, or NULL. */
static const char *read_id(const char *text, char id[TARGET_ID_DIGITS + 1])
{
    if (strspn(text, "0123456789abcdefABCDEF") != TARGET_ID_DIGITS)
        return NULL;
    for (size_t i = 0; i < TARGET_ID_DIGITS; i++)
        id[i] = (char)tolower((unsigned char)text[i]);
    id[TARGET_ID_DIGITS] = '\0';
    return text + TARGET_ID_DIGITS;
}

bool target_parse_domain(const char *text, char name[HOST_NAME_SIZE])
{
    uint16_t port;
    size_t length = strcspn(text, ":");
    const char *rest = text[length] ? read_port(text + length + 1, &port) : "";
    return rest && !rest[0] && host_name_clean(text, length, name);
}

bool target_from_host(const char *host, struct target *target)
{
    struct target read = { 0 };
    const char *rest = host ? read_port(host, &read.port) : NULL;
    if (!rest || rest[0] != '-' || !(rest = read_id(rest + 1, read.sandbox_id)) || rest[0] != '.' ||
        !target_parse_domain(rest + 1, read.domain))
        return false;
    *target = read;
    return true;
}

int target_from_headers(const char *id, const char *port, struct target *target, cordon_error *error)
{
    *target = (struct target){ 0 };
    if (!id)
        return 0;
    if (!text_equal(read_id(id, target->sandbox_id), ""))
        target->sandbox_id[0] = '\0';
    if (!port || text_equal(read_port(port, &target->port), ""))
        return 0;
    target->port = 0;
    return fail(error, CORDON_ERROR_INVALID, "E2b-Sandbox-Port must be a number from 1 to %d", UINT16_MAX);
}

bool target_is_proxied(const struct target *target)
{
    return target->port && target->port != TARGET_ENVD_PORT;
}
