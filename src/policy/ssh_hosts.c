#include "policy/ssh_hosts.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/option_value.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MAX_CAPACITY = 100000, MIN_TIMEOUT_MS = 1000, MAX_TIMEOUT_MS = 10 * 60 * 1000, MAX_LABEL_BYTES = 128 };

typedef int key_reader(struct host *host, const struct document *document, const struct node *node,
                       cordon_error *error);

static bool consists_of(const char *text, const char *allowed, size_t max_bytes)
{
    size_t length = strspn(text, allowed);
    return length > 0 && length <= max_bytes && !text[length] && text[0] != '-';
}

static int replace_text(char **field, const char *text, cordon_error *error)
{
    free(*field);
    return (*field = strdup(text)) ? 0 : fail_memory(error);
}

void host_alias(const struct host *host, char out[HOST_TARGET_SIZE])
{
    const char *in_uri = text_after(host->ssh, "ssh://");
    const char *user_end = strrchr(host->ssh, '@');
    const char *name = user_end ? user_end + 1 : in_uri ? in_uri : host->ssh;
    bool bracketed = name[0] == '[';
    size_t length = bracketed ? strcspn(++name, "]") : in_uri ? strcspn(name, ":/") : strlen(name);
    text_print(out, HOST_TARGET_SIZE, "%.*s", (int)length, name);
}

/* ssh puts parts of the target into the shell line of a ProxyCommand. */
static int read_ssh(struct host *host, const struct document *document, const struct node *node, cordon_error *error)
{
    const char *text;
    char alias[HOST_TARGET_SIZE];
    if (document_text(document, node, &text, error) < 0 || replace_text(&host->ssh, text, error) < 0)
        return -CORDON_ERROR_INVALID;
    const char *in_uri = text_after(text, "ssh://");
    host_alias(host, alias);
    bool has_port = strchr(alias, ':') && strchr(alias, ':') == strrchr(alias, ':');
    if (!consists_of(in_uri ? in_uri : text, ALPHANUMERIC "._-@:[]", HOST_TARGET_SIZE - 1) ||
        !consists_of(alias, ALPHANUMERIC "._-:", HOST_TARGET_SIZE - 1) || has_port)
        return document_fail(document, node, error,
                             "'%.80s' is not [USER@]NAME or ssh://[USER@]NAME[:PORT]; options go in ~/.ssh/config",
                             text);
    return 0;
}

static int read_ssh_config(struct host *host, const struct document *document, const struct node *node,
                           cordon_error *error)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    const char *text;
    if (document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (option_value_expand_path(text, false, &path, error) < 0)
        return document_blame(document, node, -CORDON_ERROR_INVALID, error);
    if (path.data[0] != '/' || strchr(path.data, '\n'))
        return document_fail(document, node, error, "'%.200s' is not an absolute path on one line", text);
    return replace_text(&host->ssh_config, path.data, error);
}

static int read_labels(struct host *host, const struct document *document, const struct node *node, cordon_error *error)
{
    strings_free(&host->labels);
    if (node->count > HOST_MAX_LABELS)
        return document_fail(document, node, error, "more than %d labels", HOST_MAX_LABELS);
    for (size_t i = 0; node->kind == NODE_MAP && i < node->count; i++) {
        const char *value;
        if (document_text(document, &node->items[i], &value, error) < 0)
            return -CORDON_ERROR_INVALID;
        strings_add_format(&host->labels, "%s=%s", node->items[i].key, value);
    }
    if (node->kind != NODE_MAP && node->kind != NODE_NULL && document_texts(document, node, &host->labels, error) < 0)
        return -CORDON_ERROR_INVALID;
    for (size_t i = 0; i < host->labels.count; i++)
        if (!consists_of(host->labels.items[i], ALPHANUMERIC "._-/=", MAX_LABEL_BYTES))
            return document_fail(document, node, error,
                                 "'%.80s' is not a label: use up to %d letters, digits and any of ._-/=",
                                 host->labels.items[i], MAX_LABEL_BYTES);
    return host->labels.failed ? fail_memory(error) : 0;
}

static int read_capacity(struct host *host, const struct document *document, const struct node *node,
                         cordon_error *error)
{
    if (document_quantity(document, node, parse_count, &host->capacity, error) < 0)
        return -CORDON_ERROR_INVALID;
    return host->capacity > MAX_CAPACITY ? document_fail(document, node, error, "must be at most %d", MAX_CAPACITY) : 0;
}

static int read_production(struct host *host, const struct document *document, const struct node *node,
                           cordon_error *error)
{
    bool production = false;
    if (document_switch(document, node, &production, error) < 0)
        return -CORDON_ERROR_INVALID;
    host->production |= production;
    return 0;
}

static int read_cert_command(struct host *host, const struct document *document, const struct node *node,
                             cordon_error *error)
{
    strings_free(&host->cert_command);
    return node->kind == NODE_NULL ? 0 : document_texts(document, node, &host->cert_command, error);
}

static int read_host_path(char **field, const struct document *document, const struct node *node, cordon_error *error)
{
    const char *text;
    if (document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (!text[0] || strlen(text) >= PATH_MAX / 2 || strchr(text, '\n'))
        return document_fail(document, node, error, "must be a path on one line, of under %d bytes", PATH_MAX / 2);
    /* ssh starts every command in the home. */
    return replace_text(field, text_after(text, "~/") ? text + 2 : text, error);
}

static int read_cordon(struct host *host, const struct document *document, const struct node *node, cordon_error *error)
{
    return read_host_path(&host->cordon, document, node, error);
}

static int read_work_dir(struct host *host, const struct document *document, const struct node *node,
                         cordon_error *error)
{
    return read_host_path(&host->work_dir, document, node, error);
}

static int read_timeout(struct host *host, const struct document *document, const struct node *node,
                        cordon_error *error)
{
    if (document_quantity(document, node, parse_duration_ms, &host->timeout_ms, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (host->timeout_ms < MIN_TIMEOUT_MS || host->timeout_ms > MAX_TIMEOUT_MS)
        return document_fail(document, node, error, "must be from 1s to 10m");
    return 0;
}

static const struct {
    const char *key;
    key_reader *read;
} host_keys[] = {
    { "ssh", read_ssh },           { "ssh_config", read_ssh_config }, { "labels", read_labels },
    { "capacity", read_capacity }, { "production", read_production }, { "cert_command", read_cert_command },
    { "cordon", read_cordon },     { "work_dir", read_work_dir },     { "timeout", read_timeout },
};

static void spread_production(struct host_table *table)
{
    for (const struct host *marked = table->items; marked && marked < table->items + table->count; marked++)
        for (size_t i = 0; marked->production && i < table->count; i++)
            table->items[i].production |= strcasecmp(table->items[i].ssh, marked->ssh) == 0;
}

static struct host *add_host(struct host_table *table, const char *name)
{
    struct host *host = array_append(&table->items, &table->count, sizeof(*host));
    if (!host)
        return NULL;
    *host = (struct host){ .name = strdup(name), .ssh = strdup(name), .timeout_ms = HOST_DEFAULT_TIMEOUT_MS };
    return host->name && host->ssh ? host : NULL;
}

static int apply_host(struct host_table *table, const struct document *document, const struct node *node,
                      cordon_error *error)
{
    const char *keys[COUNT_OF(host_keys) + 1] = { 0 };
    for (size_t i = 0; i < COUNT_OF(host_keys); i++)
        keys[i] = host_keys[i].key;
    if (!consists_of(node->key, ALPHANUMERIC "._-", HOST_NAME_MAX_BYTES))
        return document_fail(document, node, error, "a host's name has up to %d letters, digits and any of ._-",
                             HOST_NAME_MAX_BYTES);
    if (host_is_local(node->key))
        return document_fail(document, node, error, "this name is reserved for the machine that Cordon is called on");
    if (node->kind != NODE_NULL && document_mapping(document, node, keys, error) < 0)
        return -CORDON_ERROR_INVALID;
    struct host *host = (struct host *)host_table_lookup(table, node->key);
    if (!host && table->count == HOSTS_MAX)
        return document_fail(document, node, error, "more than %d hosts", HOSTS_MAX);
    if (!host && !(host = add_host(table, node->key)))
        return fail_memory(error);
    for (size_t i = 0; i < COUNT_OF(host_keys); i++) {
        const struct node *member = node_member(node, host_keys[i].key);
        /* The target stays too, or the mark could be moved off it. */
        if (!member || (host->production && host_keys[i].read == read_ssh))
            continue;
        int status = host_keys[i].read(host, document, member, error);
        if (status < 0)
            return status;
    }
    return 0;
}

int host_table_apply(struct host_table *table, const struct document *document, const struct node *node,
                     cordon_error *error)
{
    int status = node->kind == NODE_NULL ? 0 : document_mapping(document, node, NULL, error);
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = apply_host(table, document, &node->items[i], error);
    if (status == 0)
        spread_production(table);
    return status;
}

void host_table_free(struct host_table *table)
{
    for (struct host *host = table->items; host && host < table->items + table->count; host++) {
        free(host->name);
        free(host->ssh);
        free(host->ssh_config);
        free(host->cordon);
        free(host->work_dir);
        strings_free(&host->labels);
        strings_free(&host->cert_command);
    }
    free(table->items);
    *table = (struct host_table){ 0 };
}

bool host_is_local(const char *name)
{
    return name && strcasecmp(name, HOST_LOCAL) == 0;
}

const struct host *host_table_lookup(const struct host_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcasecmp(table->items[i].name, name) == 0)
            return &table->items[i];
    return NULL;
}

const struct host *host_table_find(const struct host_table *table, const char *name, cordon_error *error)
{
    const struct host *host = host_table_lookup(table, name);
    struct nearest nearest = { .typed = name };
    if (host && !host->production)
        return host;
    for (size_t i = 0; !host && i < table->count; i++)
        nearest_offer(&nearest, table->items[i].name);
    if (host)
        error_set(error, CORDON_ERROR_REFUSED, "host '%s' is marked as production, and so is never used", host->name);
    else if (nearest.best)
        error_set(error, CORDON_ERROR_INVALID, "unknown host '%.80s': did you mean '%s'?", name, nearest.best);
    else
        error_set(error, CORDON_ERROR_INVALID, "unknown host '%.80s': register it under `hosts:` in the config", name);
    return NULL;
}
