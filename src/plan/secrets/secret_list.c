#include "plan/secrets/secret_list.h"

#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

enum { PLACEHOLDER_RANDOM_BYTES = 16 };

static int check_value(const char *name, const char *value, cordon_error *error)
{
    size_t length = strlen(value);
    if (length < SECRET_MIN_BYTES || length > SECRET_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "the secret %s must be %d to %d bytes long", name, SECRET_MIN_BYTES,
                    SECRET_MAX_BYTES);
    for (const unsigned char *at = (const unsigned char *)value; *at; at++)
        if (*at < ' ' || *at == 0x7f)
            return fail(error, CORDON_ERROR_INVALID,
                        "the secret %s holds a line break or another control character, which no header can carry",
                        name);
    return 0;
}

static char *placeholder_for(const struct secret_list *list, const char *value)
{
    unsigned char random[PLACEHOLDER_RANDOM_BYTES];
    char digits[2 * sizeof(random) + 1];
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].value, value))
            return strdup(list->items[i].placeholder);
    randombytes_buf(random, sizeof(random));
    return text_format("cordon-placeholder-%s", sodium_bin2hex(digits, sizeof(digits), random, sizeof(random)));
}

static void free_secret(struct secret *secret)
{
    if (secret->value)
        sodium_memzero(secret->value, strlen(secret->value));
    free(secret->value);
    free(secret->placeholder);
}

static int add(struct secret_list *list, struct secret secret, const char *value, cordon_error *error)
{
    if (list->count == SECRET_MAX_COUNT)
        return fail(error, CORDON_ERROR_LIMIT, "a sandbox may have %d secrets", SECRET_MAX_COUNT);
    struct secret *items = reallocarray(list->items, list->count + 1, sizeof(*items));
    if (!items)
        return fail_memory(error);
    list->items = items;
    secret.placeholder = placeholder_for(list, value);
    secret.value = strdup(value);
    if (!secret.placeholder || !secret.value) {
        free_secret(&secret);
        return fail_memory(error);
    }
    items[list->count++] = secret;
    return 0;
}

const char *secret_list_add(struct secret_list *list, const char *name, const char *value,
                            const struct host_pattern *host, bool plain_http, cordon_error *error)
{
    struct secret secret = { .host = *host, .plain_http = plain_http };
    text_print(secret.name, sizeof(secret.name), "%s", name);
    if (check_value(name, value, error) < 0 || add(list, secret, value, error) < 0)
        return NULL;
    return list->items[list->count - 1].placeholder;
}

void secret_list_free(struct secret_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_secret(&list->items[i]);
    free(list->items);
    *list = (struct secret_list){ 0 };
}
