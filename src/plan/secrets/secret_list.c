#include "plan/secrets/secret_list.h"

#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

enum { PLACEHOLDER_MIN_BYTES = 24 };

#define PLACEHOLDER_PREFIX "cordon-"
#define HEADER_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

static bool has_control_character(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f)
            return true;
    return false;
}

int secret_check_value(const char *name, const char *value, cordon_error *error)
{
    size_t length = strlen(value);
    if (length < SECRET_MIN_BYTES || length > SECRET_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "the secret %s must be %d to %d bytes long", name, SECRET_MIN_BYTES,
                    SECRET_MAX_BYTES);
    if (has_control_character(value))
        return fail(error, CORDON_ERROR_INVALID,
                    "the secret %s holds a line break or another control character, which no header can carry", name);
    return 0;
}

/* It is as long as the value, so that it can take the place of one that a server echoes. It is the same in every run,
 * since tools remember a key that the user has approved, and so it says nothing else of the value. */
static char *placeholder_for(const struct secret_list *list, const char *name, const char *value)
{
    char identity[SECRET_NAME_SIZE + DECIMAL_SIZE];
    unsigned char hash[crypto_hash_sha256_BYTES];
    char digits[2 * sizeof(hash) + 1];
    size_t namesakes = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].value, value))
            return strdup(list->items[i].placeholder);
        namesakes += text_equal(list->items[i].name, name);
    }
    text_print(identity, sizeof(identity), "%s %zu", name, namesakes);
    crypto_hash_sha256(hash, (unsigned char *)identity, strlen(identity));
    text_hex(hash, sizeof(hash), digits);
    size_t size = strlen(value) < PLACEHOLDER_MIN_BYTES ? PLACEHOLDER_MIN_BYTES : strlen(value);
    char *placeholder = calloc(size + 1, 1);
    for (size_t i = 0; placeholder && i < size; i++)
        placeholder[i] = digits[i % (sizeof(digits) - 1)];
    if (placeholder)
        memcpy(placeholder, PLACEHOLDER_PREFIX, sizeof(PLACEHOLDER_PREFIX) - 1);
    return placeholder;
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
    secret.placeholder = placeholder_for(list, secret.name, value);
    secret.value = strdup(value);
    struct secret *added =
        secret.placeholder && secret.value ? array_append(&list->items, &list->count, sizeof(*added)) : NULL;
    if (!added) {
        free_secret(&secret);
        return fail_memory(error);
    }
    *added = secret;
    return 0;
}

const char *secret_list_add(struct secret_list *list, const char *name, const char *value,
                            const struct host_pattern *host, bool plain_http, cordon_error *error)
{
    struct secret secret = { .host = *host, .plain_http = plain_http };
    text_print(secret.name, sizeof(secret.name), "%s", name);
    if (secret_check_value(name, value, error) < 0 || add(list, secret, value, error) < 0)
        return NULL;
    return list->items[list->count - 1].placeholder;
}

/* The others say where a request goes, how long it is, or how its answer may be encoded. */
static bool may_be_set(const char *name)
{
    static const char *const others[] = { "host",  "connection",     "content-length",  "transfer-encoding",
                                          "te",    "trailer",        "upgrade",         "expect",
                                          "range", "http2-settings", "accept-encoding", "sec-websocket-extensions" };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcasecmp(name, others[i]) == 0)
            return false;
    return name[0] && strlen(name) < SECRET_NAME_SIZE && !name[strspn(name, HEADER_NAME_CHARACTERS)];
}

int secret_list_add_header(struct secret_list *list, const char *name, const char *value,
                           const struct host_pattern *host, cordon_error *error)
{
    if (!may_be_set(name))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is not a header that can be set", name);
    if (has_control_character(value) || strlen(value) > HEADER_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "the header %s has a control character, or is over %d bytes", name,
                    HEADER_MAX_BYTES);
    if (list->header_count == HEADER_MAX_COUNT)
        return fail(error, CORDON_ERROR_LIMIT, "a sandbox's rules may set %d headers", HEADER_MAX_COUNT);
    struct added_header *added = array_append(&list->headers, &list->header_count, sizeof(*added));
    if (added)
        *added = (struct added_header){ strdup(name), strdup(value), *host };
    return added && added->name && added->value ? 0 : fail_memory(error);
}

bool secret_list_is_used(const struct secret_list *list)
{
    return list->count || list->header_count;
}

static const char *find_value(const char *whole, const char *from, const char *value)
{
    if (strlen(value) >= SECRET_MIN_CONCEALED_BYTES)
        return strstr(from, value);
    const char *assigned = strcmp(whole, value) == 0 || !strchr(whole, '=') ? whole : strchr(whole, '=') + 1;
    return from <= assigned && text_equal(assigned, value) ? assigned : NULL;
}

/* One value may hold another, whose placeholder would leave the rest of it in view. */
static void order_longest_first(const struct secret_list *list, const struct secret *order[SECRET_MAX_COUNT])
{
    for (size_t i = 0; i < list->count; i++) {
        size_t place = i;
        for (; place && strlen(order[place - 1]->value) < strlen(list->items[i].value); place--)
            order[place] = order[place - 1];
        order[place] = &list->items[i];
    }
}

int secret_list_conceal(const struct secret_list *list, char **text)
{
    const struct secret *order[SECRET_MAX_COUNT];
    int has_changed = 0;
    order_longest_first(list, order);
    for (size_t i = 0; i < list->count; i++) {
        const struct secret *secret = order[i];
        AUTO(buffer_free) struct buffer concealed = { 0 };
        const char *rest = *text;
        for (const char *at; (at = find_value(*text, rest, secret->value)); rest = at + strlen(secret->value))
            buffer_add_format(&concealed, "%.*s%s", (int)(at - rest), rest, secret->placeholder);
        if (rest == *text)
            continue;
        buffer_add_text(&concealed, rest);
        if (concealed.failed)
            return -1;
        free(*text);
        *text = buffer_take(&concealed);
        has_changed = 1;
    }
    return has_changed;
}

bool secret_list_conceal_all(const struct secret_list *list, struct strings *texts)
{
    bool has_changed = false;
    for (size_t i = 0; i < texts->count; i++) {
        int outcome = secret_list_conceal(list, &texts->items[i]);
        texts->failed |= outcome < 0;
        has_changed |= outcome > 0;
    }
    return has_changed;
}

void secret_list_free(struct secret_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_secret(&list->items[i]);
    free(list->items);
    for (size_t i = 0; i < list->header_count; i++) {
        free(list->headers[i].name);
        free(list->headers[i].value);
    }
    free(list->headers);
    buffer_free(&list->believed);
    strings_free(&list->trusted_inside);
    for (size_t i = 0; i < list->server_trust_count; i++) {
        strings_free(&list->server_trust[i].servers);
        free(list->server_trust[i].authorities);
    }
    *list = (struct secret_list){ 0 };
}
