#include "policy/document_tree.h"

#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/words.h"

#include <string.h>

void node_free(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        node_free(&node->items[i]);
    free(node->items);
    free(node->key);
    free(node->text);
    *node = (struct node){ 0 };
}

void document_free(struct document *document)
{
    node_free(&document->root);
    free(take_pointer(&document->name));
}

int document_blame(const struct document *document, const struct node *node, int code, cordon_error *error)
{
    if (node->key)
        error_prefix(error, "%.64s", node->key);
    if (node->line)
        error_prefix(error, "%s:%u", document->name, node->line);
    else
        error_prefix(error, "%s", document->name);
    return code;
}

const struct node *node_member(const struct node *map, const char *key)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (text_equal(map->items[i].key, key))
            return &map->items[i];
    return NULL;
}

static const char *kind_name(const struct node *node)
{
    static const char *const names[] = { "nothing (null)", "a single value", "a list", "a mapping" };
    return names[node->kind];
}

int document_text(const struct document *document, const struct node *node, const char **text, cordon_error *error)
{
    if (node->kind != NODE_TEXT)
        return document_fail(document, node, error, "expected a single value, but found %s", kind_name(node));
    *text = node->text;
    return 0;
}

int document_texts(const struct document *document, const struct node *node, struct strings *texts, cordon_error *error)
{
    if (node->kind == NODE_TEXT)
        strings_add(texts, node->text);
    else if (node->kind != NODE_LIST)
        return document_fail(document, node, error, "expected a list, but found %s; write [] for none",
                             kind_name(node));
    for (size_t i = 0; i < node->count; i++) {
        const char *text;
        if (document_text(document, &node->items[i], &text, error) < 0)
            return -CORDON_ERROR_INVALID;
        strings_add(texts, text);
    }
    return texts->failed ? fail_memory(error) : 0;
}

int document_switch(const struct document *document, const struct node *node, bool *on, cordon_error *error)
{
    const char *text;
    if (document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    return parse_switch(text, on, error) < 0 ? document_blame(document, node, -CORDON_ERROR_INVALID, error) : 0;
}

int document_quantity(const struct document *document, const struct node *node,
                      int (*parse)(const char *, uint64_t *, cordon_error *), uint64_t *value, cordon_error *error)
{
    const char *text;
    if (document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (parse(text, value, error) < 0)
        return document_blame(document, node, -CORDON_ERROR_INVALID, error);
    return *value ? 0 : document_fail(document, node, error, "must be more than zero");
}

int document_mapping(const struct document *document, const struct node *node, const char *const *keys,
                     cordon_error *error)
{
    if (node->kind != NODE_MAP)
        return document_fail(document, node, error, "expected 'key: value' pairs, but found %s", kind_name(node));
    for (size_t i = 0; keys && i < node->count; i++) {
        const struct node *member = &node->items[i];
        if (words_contain(keys, member->key))
            continue;
        struct nearest nearest = { .typed = member->key };
        words_offer(keys, &nearest);
        return document_blame(document, &(struct node){ .line = member->line }, fail_unknown(error, "key", &nearest),
                              error);
    }
    return 0;
}

int document_check_version(const struct document *document, cordon_error *error)
{
    const struct node *version = node_member(&document->root, "schema_version");
    if (version && !text_equal(version->text, "1"))
        return document_fail(document, version, error, "this release of Cordon reads version %d only", SCHEMA_VERSION);
    return 0;
}
