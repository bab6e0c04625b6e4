#include "policy/cluster_config.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS, MAX_TEXT_BYTES = 512 };

enum form { FORM_FREE, FORM_LABEL, FORM_NAME };

static const struct text_key {
    const char *key;
    size_t offset;
    enum form form;
} text_keys[] = {
    { "guest_image", offsetof(struct cluster_settings, guest_image), FORM_FREE },
    { "context", offsetof(struct cluster_settings, context), FORM_FREE },
    { "namespace", offsetof(struct cluster_settings, namespace), FORM_LABEL },
    { "runtime_class", offsetof(struct cluster_settings, runtime_class), FORM_NAME },
    { "image_pull_secret", offsetof(struct cluster_settings, image_pull_secret), FORM_NAME },
};

static const struct number_key {
    const char *key;
    size_t offset;
    int (*parse)(const char *, uint64_t *, cordon_error *);
    uint64_t usual, least, most;
    const char *range;
} number_keys[] = {
    { "run_as_user", offsetof(struct cluster_settings, run_as_user), parse_count, 0, 1, INT32_MAX, "1 to 2147483647" },
    { "disk", offsetof(struct cluster_settings, disk_bytes), parse_size_bytes, 10ULL << 30, 16 << 20, 1ULL << 50,
      "16M to 1024T" },
    { "schedule_timeout", offsetof(struct cluster_settings, schedule_timeout_ms), parse_duration_ms, MINUTE_MS,
      SECOND_MS, HOUR_MS, "1s to 1h" },
    { "start_timeout", offsetof(struct cluster_settings, start_timeout_ms), parse_duration_ms, 5ULL * MINUTE_MS,
      SECOND_MS, HOUR_MS, "1s to 1h" },
    { "reconnect_timeout", offsetof(struct cluster_settings, reconnect_timeout_ms), parse_duration_ms, MINUTE_MS,
      SECOND_MS, HOUR_MS, "1s to 1h" },
    { "max_lifetime", offsetof(struct cluster_settings, max_lifetime_ms), parse_duration_ms, 24ULL * HOUR_MS, MINUTE_MS,
      3650ULL * 24 * HOUR_MS, "1m to 3650d" },
};

static void *member(struct cluster_settings *settings, size_t offset)
{
    return (char *)settings + offset;
}

bool cluster_name_is_valid(const char *name, bool dotted)
{
    const char *allowed = ".-abcdefghijklmnopqrstuvwxyz0123456789";
    size_t length = strlen(name);
    return length && length <= (dotted ? 253 : 63) && strspn(name, allowed + !dotted) == length &&
           !strchr(".-", name[0]) && !strchr(".-", name[length - 1]);
}

static int read_text(struct cluster_settings *settings, const struct text_key *row, const struct document *document,
                     const struct node *node, cordon_error *error)
{
    const char *text;
    char **place = member(settings, row->offset);
    if (document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (!text[0] || strlen(text) > MAX_TEXT_BYTES)
        return document_fail(document, node, error, "must have 1 to %d bytes", MAX_TEXT_BYTES);
    free(*place);
    if (!(*place = strdup(text)))
        return fail_memory(error);
    for (char *at = *place; row->form != FORM_FREE && *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    if (row->form != FORM_FREE && !cluster_name_is_valid(*place, row->form == FORM_NAME))
        return document_fail(document, node, error,
                             "'%.80s' is not a Kubernetes name: use letters and digits, with '-' between them", text);
    return 0;
}

static int read_number(struct cluster_settings *settings, const struct number_key *row, const struct document *document,
                       const struct node *node, cordon_error *error)
{
    uint64_t *place = member(settings, row->offset);
    if (document_quantity(document, node, row->parse, place, error) < 0)
        return -CORDON_ERROR_INVALID;
    return *place < row->least || *place > row->most ? document_fail(document, node, error, "must be %s", row->range)
                                                     : 0;
}

static int read_keys(struct cluster_settings *settings, const struct document *document, const struct node *map,
                     cordon_error *error)
{
    const char *keys[COUNT_OF(text_keys) + COUNT_OF(number_keys) + 1] = { 0 };
    const struct node *node;
    for (size_t i = 0; i < COUNT_OF(keys) - 1; i++)
        keys[i] = i < COUNT_OF(text_keys) ? text_keys[i].key : number_keys[i - COUNT_OF(text_keys)].key;
    int status = document_mapping(document, map, keys, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(text_keys); i++)
        if ((node = node_member(map, text_keys[i].key)))
            status = read_text(settings, &text_keys[i], document, node, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(number_keys); i++)
        if ((node = node_member(map, number_keys[i].key)))
            status = read_number(settings, &number_keys[i], document, node, error);
    return status;
}

int cluster_settings_read(struct cluster_settings *settings, const struct document *document, const struct node *node,
                          struct strings *warnings, cordon_error *error)
{
    char *earlier = take_pointer(&settings->runtime_class);
    int status = read_keys(settings, document, node, error);
    if (!earlier)
        return status;
    if (settings->runtime_class && !text_equal(settings->runtime_class, earlier))
        strings_add_format(warnings, "%s:%u: 'runtime_class: %s' is ignored, since an earlier config names %s",
                           document->name, node->line, settings->runtime_class, earlier);
    free(settings->runtime_class);
    settings->runtime_class = earlier;
    return status;
}

struct cluster_settings cluster_settings_complete(const struct cluster_settings *settings)
{
    struct cluster_settings complete = *settings;
    for (size_t i = 0; i < COUNT_OF(number_keys); i++) {
        uint64_t *place = member(&complete, number_keys[i].offset);
        *place = *place ? *place : number_keys[i].usual;
    }
    return complete;
}

void cluster_settings_free(struct cluster_settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(text_keys); i++)
        free(*(char **)member(settings, text_keys[i].offset));
    *settings = (struct cluster_settings){ 0 };
}
