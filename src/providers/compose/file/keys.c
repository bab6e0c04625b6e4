#include "providers/compose/file/keys.h"

#include "base/scope.h"
#include "base/units.h"
#include "base/words.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 128 };
#define MAX_QUANTITY (1ULL << 50)

int keys_put(struct parser *parser, json_t *into, const char *as, json_t *value)
{
    int status = as ? json_object_set_new(into, as, value) : json_array_append_new(into, value);
    return status < 0 ? fail_memory(parser->error) : 0;
}

json_t *keys_member(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

const struct node *keys_items_of(const struct node *node, size_t *count)
{
    *count = node->kind == NODE_TEXT ? 1 : node->count;
    return node->kind == NODE_TEXT ? node : node->items;
}

int keys_check_name(struct parser *parser, const struct node *node, const char *name)
{
    size_t length = 0;
    if (!name)
        return refuse(parser, node, "expected a name");
    while (isalnum((unsigned char)name[length]) || (length && name[length] && strchr("._-", name[length])))
        length++;
    if (length && !name[length] && length <= MAX_NAME_LENGTH)
        return 0;
    return refuse(parser, node, "'%.64s' is not a name: use up to %d letters, digits, '.', '_' and '-'", name,
                  MAX_NAME_LENGTH);
}

static int read_key(struct parser *parser, const struct node *node, const struct key *keys, json_t *into)
{
    struct nearest nearest = { .typed = node->key };
    const struct key *key = keys;
    for (; key->name && strcmp(key->name, node->key) != 0; key++)
        nearest_offer(&nearest, key->name);
    if (!key->name && nearest.best)
        return refuse(parser, node, "unknown key; did you mean '%s'?", nearest.best);
    if (!key->name)
        return refuse(parser, node, "this key is unknown, or not one that a sandbox's stack may use");
    if (node->kind == NODE_NULL)
        return 0;
    if (!key->refusal)
        return key->read ? key->read(parser, node, into, key->as ? key->as : key->name) : 0;
    bool on = true;
    if (node->text)
        (void)parse_switch(node->text, &on, NULL);
    bool asks_nothing = node->text ? !on && strcmp(node->text, "0") != 0 : node->count == 0;
    return asks_nothing ? 0 : refuse(parser, node, "refused, because %s", key->refusal);
}

int keys_read(struct parser *parser, const struct node *map, const struct key *keys, json_t *into)
{
    if (map->kind == NODE_NULL)
        return 0;
    int status = into ? document_mapping(&parser->document, map, NULL, parser->error) : fail_memory(parser->error);
    for (size_t i = 0; status == 0 && i < map->count; i++)
        if (!text_after(map->items[i].key, "x-"))
            status = read_key(parser, &map->items[i], keys, into);
    return status;
}

int keys_read_text(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    if (!node->text)
        return refuse(parser, node, "expected text");
    return node->text[0] ? keys_put(parser, into, as, json_string(node->text)) : 0;
}

int keys_read_switch(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    bool on = false;
    int status = document_switch(&parser->document, node, &on, parser->error);
    return status < 0 ? status : keys_put(parser, into, as, json_boolean(on));
}

/* To Compose, 0 and -1 mean "as usual" or "no limit", and so they state nothing. */
static int read_quantity(struct parser *parser, const struct node *node, json_t *into, const char *as,
                         int (*parse)(const char *, uint64_t *, cordon_error *))
{
    uint64_t value = 0;
    if (!node->text)
        return refuse(parser, node, "expected a number");
    if (strcmp(node->text, "-1") != 0 && parse(node->text, &value, parser->error) < 0)
        return document_blame(&parser->document, node, -CORDON_ERROR_INVALID, parser->error);
    if (value > MAX_QUANTITY)
        return refuse(parser, node, "'%.64s' is too large", node->text);
    return value ? keys_put(parser, into, as, json_integer((json_int_t)value)) : 0;
}

int keys_read_size(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_quantity(parser, node, into, as, parse_size_bytes);
}

int keys_read_count(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_quantity(parser, node, into, as, parse_count);
}

int keys_read_duration(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_quantity(parser, node, into, as, parse_duration_ms);
}

int keys_read_thousandths(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_quantity(parser, node, into, as, parse_thousandths);
}

static int read_pair(struct parser *parser, const struct node *item, bool in_map, json_t *pairs)
{
    if (item->kind != NODE_TEXT && !(in_map && item->kind == NODE_NULL))
        return refuse(parser, item, "expected %s", in_map ? "text" : "NAME=VALUE");
    const char *start = in_map ? item->key : item->text;
    size_t length = strcspn(start, "=");
    AUTO_FREE char *name = strndup(start, length);
    if (!name)
        return fail_memory(parser->error);
    if (length == 0 || (in_map && start[length]))
        return refuse(parser, item, "a variable needs a name, with no '=' in it");
    const char *value = in_map ? item->text : text_after(start + length, "=");
    if (!value && parser->variables)
        value = strings_value(parser->variables, name);
    return value ? keys_put(parser, pairs, name, json_text(value)) : 0;
}

/* A name alone takes its value from the sandbox's variables, where Compose would read the host's. */
int keys_read_pairs(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    int status = node->text ? refuse(parser, node, "expected a mapping, or a list of NAME=VALUE") : 0;
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = read_pair(parser, &node->items[i], node->kind == NODE_MAP, keys_member(into, as, json_object));
    return status;
}

/* Reads one word with a shell's quoting, and nothing else of a shell. NULL if a quote is left open. */
static const char *split_word(const char *at, struct buffer *word)
{
    char quote = '\0';
    buffer_add_text(word, "");
    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
            buffer_add(word, ++at, 1);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? '\0' : *at);
        else
            buffer_add(word, at, 1);
    }
    return quote ? NULL : at;
}

static int split_words(struct parser *parser, const struct node *node, json_t *words)
{
    int status = 0;
    for (const char *at = node->text; status == 0 && *(at += strspn(at, " \t\n\v\f\r"));) {
        AUTO(buffer_free) struct buffer word = { 0 };
        if (!(at = split_word(at, &word)))
            return refuse(parser, node, "a quote is not closed");
        if (json_array_size(words) == DOCUMENT_MAX_NODES)
            return refuse(parser, node, "more than %d words", DOCUMENT_MAX_NODES);
        status =
            keys_put(parser, words, NULL, word.failed ? NULL : json_stringn(word.size ? word.data : "", word.size));
    }
    return status;
}

int keys_read_words(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    json_t *words = keys_member(into, as, json_array);
    if (node->text)
        return split_words(parser, node, words);
    int status = node->kind == NODE_LIST ? 0 : refuse(parser, node, "expected text, or a list of words");
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = node->items[i].text ? keys_put(parser, words, NULL, json_string(node->items[i].text))
                                     : refuse(parser, &node->items[i], "expected a word; put it in quotes");
    return status;
}
