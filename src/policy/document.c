/* Builds the tree from libyaml's events. libyaml's own loader is not used: it has no limits. */
#include "policy/document.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>
#include <yaml.h>

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    struct document *document;
    struct node anchors; /* a mapping from each anchor to a copy of its value */
    size_t nodes, text_bytes;
    bool knows_lines;
    cordon_error *error;
};

// NOLINTBEGIN(misc-no-recursion): no tree is deeper than DOCUMENT_MAX_DEPTH

static unsigned line_of(const struct reader *reader, yaml_mark_t mark)
{
    return reader->knows_lines ? (unsigned)mark.line + 1 : 0;
}

#define refuse_at(reader, mark, ...)                                                                                   \
    document_fail((reader)->document, &(struct node){ .line = line_of(reader, mark) }, (reader)->error, __VA_ARGS__)
#define refuse(reader, ...) refuse_at(reader, (reader)->event.start_mark, __VA_ARGS__)

static const char *syntax_advice(const yaml_parser_t *parser, const char *bytes, size_t size)
{
    const char *context = parser->context ? parser->context : "";
    int next = parser->buffer.pointer < parser->buffer.last ? *parser->buffer.pointer : '\0';
    if (next == '\t' || strstr(parser->problem, "tab character"))
        return "; indent with spaces, not tabs";
    if (strstr(context, "an alias"))
        return "; put a value that starts with '*' in quotes";
    if (next == '\0' && parser->problem_mark.index == parser->mark.index)
        return "; is the file cut short?";
    if (next == '`')
        return "; remove the Markdown fence";
    if (memmem(bytes, size, "// ", 3) || memmem(bytes, size, "/* ", 3))
        return "; if the file has comments, start each with '#'";
    return memmem(bytes, size, "\u00a0", strlen("\u00a0"))
               ? "; the file holds a no-break space, which is no space to YAML"
               : "";
}

static int refuse_syntax(struct reader *reader, const char *bytes, size_t size)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return fail_memory(reader->error);
    if (parser->error == YAML_READER_ERROR) {
        yaml_mark_t mark = { 0 };
        for (size_t i = 0; i < parser->problem_offset; i++)
            mark.line += bytes[i] == '\n';
        return refuse_at(reader, mark, "%s; save the file as UTF-8 text", parser->problem);
    }
    const char *advice = syntax_advice(parser, bytes, size);
    if (!parser->context || parser->context_mark.line == parser->problem_mark.line)
        return refuse_at(reader, parser->problem_mark, "%s%s", parser->problem, advice);
    return refuse_at(reader, parser->problem_mark, "%s %s from line %zu%s", parser->problem, parser->context,
                     parser->context_mark.line + 1, advice);
}

/* The cause of a failure stays in the parser, for refuse_syntax. */
static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : -CORDON_ERROR_INVALID;
}

static int count_node(struct reader *reader, size_t depth, size_t text_bytes)
{
    reader->text_bytes += text_bytes;
    if (depth > DOCUMENT_MAX_DEPTH)
        return refuse(reader, "nested more than %d levels deep", DOCUMENT_MAX_DEPTH);
    if (++reader->nodes > DOCUMENT_MAX_NODES || reader->text_bytes > DOCUMENT_MAX_TEXT_BYTES)
        return refuse(reader, "more than %d values or %d MiB of text, counting what aliases repeat", DOCUMENT_MAX_NODES,
                      DOCUMENT_MAX_TEXT_BYTES >> 20);
    return 0;
}

/* `key` may be NULL. */
static struct node *add_item(struct reader *reader, struct node *parent, const char *key)
{
    struct node *item = array_append(&parent->items, &parent->count, sizeof(*item));
    if (item && key) {
        item->key = strdup(key);
        reader->text_bytes += strlen(key);
    }
    if (item && (!key || item->key))
        return item;
    error_set(reader->error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}

/* Leaves the key of `to` alone. */
static int copy_value(struct reader *reader, struct node *to, const struct node *from, size_t depth)
{
    int status = count_node(reader, depth, from->text ? strlen(from->text) : 0);
    if (status < 0)
        return status;
    *to = (struct node){ .kind = from->kind, .line = from->line, .quoted = from->quoted, .key = to->key };
    to->text = from->text ? strdup(from->text) : NULL;
    if (from->text && !to->text)
        return fail_memory(reader->error);
    for (size_t i = 0; status == 0 && i < from->count; i++) {
        struct node *item = add_item(reader, to, from->items[i].key);
        status = item ? copy_value(reader, item, &from->items[i], depth + 1) : -CORDON_ERROR_SYSTEM;
    }
    return status;
}

static int read_alias(struct reader *reader, struct node *node, size_t depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    for (size_t i = reader->anchors.count; i-- > 0;)
        if (text_equal(reader->anchors.items[i].key, name))
            return copy_value(reader, node, &reader->anchors.items[i], depth);
    return refuse(reader, "no anchor is named '%.64s'; put a value that starts with '*' in quotes", name);
}

static int read_scalar(struct reader *reader, struct node *node)
{
    static const char *const nulls[] = { "", "~", "null", "Null", "NULL" };
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return refuse(reader, "a value holds a NUL character");
    node->quoted = reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
                   text_equal((const char *)reader->event.data.scalar.tag, YAML_STR_TAG);
    for (size_t i = 0; !node->quoted && i < COUNT_OF(nulls); i++)
        if (strcmp(text, nulls[i]) == 0)
            return 0;
    reader->text_bytes += strlen(text);
    node->kind = NODE_TEXT;
    node->text = strdup(text);
    return node->text ? 0 : fail_memory(reader->error);
}

static int read_value(struct reader *reader, struct node *node, size_t depth);

static int read_list(struct reader *reader, struct node *list, size_t depth)
{
    list->kind = NODE_LIST;
    for (;;) {
        int status = advance(reader);
        if (status < 0 || reader->event.type == YAML_SEQUENCE_END_EVENT)
            return status;
        struct node *item = add_item(reader, list, NULL);
        status = item ? read_value(reader, item, depth + 1) : -CORDON_ERROR_SYSTEM;
        if (status < 0)
            return status;
    }
}

static struct node *add_member(struct reader *reader, struct node *map, const char *key)
{
    if (map->count < DOCUMENT_MAX_KEYS)
        return add_item(reader, map, key);
    (void)refuse(reader, "more than %d keys in one mapping", DOCUMENT_MAX_KEYS);
    return NULL;
}

/* "<<" supplies the keys that the mapping itself lacks, from one mapping or the first in a list that has them. */
static int merge_into(struct reader *reader, struct node *map, const struct node *merged, size_t depth)
{
    if (merged->kind != NODE_MAP && merged->kind != NODE_LIST)
        return document_fail(reader->document, merged, reader->error, "'<<' takes a mapping or a list of them");
    int status = 0;
    for (size_t i = 0; status == 0 && i < merged->count; i++) {
        const struct node *from = &merged->items[i];
        if (merged->kind == NODE_LIST) {
            status = merge_into(reader, map, from, depth);
        } else if (!node_member(map, from->key)) {
            struct node *member = add_member(reader, map, from->key);
            status = member ? copy_value(reader, member, from, depth + 1) : -CORDON_ERROR_INVALID;
        }
    }
    return status;
}

static int read_member(struct reader *reader, struct node *map, struct node *merged, size_t depth)
{
    AUTO(node_free) struct node key = { 0 };
    int status = read_value(reader, &key, depth + 1);
    if (status < 0)
        return status;
    if (key.kind != NODE_TEXT)
        return document_fail(reader->document, &key, reader->error, "a key must be text");
    bool merges = !key.quoted && text_equal(key.text, "<<");
    if (merges ? merged->kind != NODE_NULL : node_member(map, key.text) != NULL)
        return document_fail(reader->document, &key, reader->error, "the key '%.64s' is repeated", key.text);
    struct node *member = merges ? merged : add_member(reader, map, key.text);
    if (!member || advance(reader) < 0)
        return -CORDON_ERROR_INVALID;
    status = read_value(reader, member, depth + 1);
    member->line = key.line;
    return status;
}

static int read_map(struct reader *reader, struct node *map, size_t depth)
{
    AUTO(node_free) struct node merged = { 0 };
    map->kind = NODE_MAP;
    int status = advance(reader);
    while (status == 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
        status = read_member(reader, map, &merged, depth);
        if (status == 0)
            status = advance(reader);
    }
    return status < 0 || merged.kind == NODE_NULL ? status : merge_into(reader, map, &merged, depth);
}

static int keep_anchor(struct reader *reader, const char *name, const struct node *node)
{
    if (reader->anchors.count == DOCUMENT_MAX_ANCHORS)
        return refuse(reader, "more than %d anchors", DOCUMENT_MAX_ANCHORS);
    struct node *copy = add_item(reader, &reader->anchors, name);
    return copy ? copy_value(reader, copy, node, 0) : -CORDON_ERROR_SYSTEM;
}

/* Reads the value that starts with the current event, and stops on its last. */
static int read_value(struct reader *reader, struct node *node, size_t depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, node, depth);
    /* The three kinds of event that are left all begin with an anchor and a tag. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *named = (const char *)event->data.scalar.anchor;
    if (tag && (!text_after(tag, "tag:yaml.org,2002:") || text_ends_with(tag, ":binary")))
        return refuse(reader, "the tag '%.64s' is not supported; put a value that starts with '!' in quotes", tag);
    AUTO_FREE char *anchor = named ? strdup(named) : NULL;
    int status = named && !anchor ? fail_memory(reader->error) : count_node(reader, depth, 0);
    if (status < 0)
        return status;
    node->line = line_of(reader, event->start_mark);
    if (event->type == YAML_SCALAR_EVENT)
        status = read_scalar(reader, node);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        status = read_list(reader, node, depth);
    else
        status = read_map(reader, node, depth);
    return status < 0 || !anchor ? status : keep_anchor(reader, anchor, node);
}

// NOLINTEND(misc-no-recursion)

/* A "---" with nothing after it, as some editors and templates leave, is not a second document. */
static int read_stream(struct reader *reader)
{
    struct node *root = &reader->document->root;
    for (;;) {
        int status = advance(reader);
        if (status < 0 || reader->event.type == YAML_STREAM_END_EVENT)
            return status;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        AUTO(node_free) struct node extra = { 0 };
        status = advance(reader);
        if (status == 0)
            status = read_value(reader, root->kind == NODE_NULL ? root : &extra, 0);
        if (status < 0)
            return status;
        if (extra.kind != NODE_NULL)
            return document_fail(reader->document, &extra, reader->error, "a second document; a file holds only one");
    }
}

static int parse_yaml(struct reader *reader, const char *bytes, size_t size)
{
    if (!yaml_parser_initialize(&reader->parser))
        return fail_memory(reader->error);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)bytes, size);
    int status = read_stream(reader);
    if (reader->parser.error != YAML_NO_ERROR)
        status = refuse_syntax(reader, bytes, size);
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    node_free(&reader->anchors);
    return status;
}

/* A little JSON is not YAML to libyaml: surrogate pairs, a tab before the first brace, a colon on the next line. */
static char *reformat_json(const char *bytes, size_t size)
{
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    AUTO_JSON json_t *value = json_loadb(bytes + mark, size - mark, JSON_REJECT_DUPLICATES, NULL);
    return value ? json_dumps(value, JSON_REAL_PRECISION(15)) : NULL;
}

int document_parse(struct document *document, const char *name, const void *bytes, size_t size, cordon_error *error)
{
    *document = (struct document){ .name = strdup(name) };
    if (!document->name)
        return fail_memory(error);
    if (size > DOCUMENT_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "%s: larger than %d MiB", name, DOCUMENT_MAX_BYTES >> 20);
    struct reader reader = { .document = document, .knows_lines = true, .error = error };
    int status = parse_yaml(&reader, size ? bytes : "", size);
    AUTO_FREE char *json = status < 0 && size ? reformat_json(bytes, size) : NULL;
    if (!json)
        return status;
    node_free(&document->root);
    reader = (struct reader){ .document = document };
    return parse_yaml(&reader, json, strlen(json)) < 0 ? status : 0;
}

int document_read(const char *what, const char *path, struct buffer *bytes, cordon_error *error)
{
    if (file_read(AT_FDCWD, path, DOCUMENT_MAX_BYTES, bytes) == 0)
        return 0;
    if (errno == EFBIG)
        return fail(error, CORDON_ERROR_LIMIT, "%s '%s' is larger than %d MiB", what, path, DOCUMENT_MAX_BYTES >> 20);
    return fail(error, CORDON_ERROR_INVALID, "cannot read %s '%s': %s", what, path,
                errno == EINVAL ? "not a regular file" : strerror(errno));
}

int document_load(struct document *document, const char *what, const char *path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    *document = (struct document){ 0 };
    int status = document_read(what, path, &bytes, error);
    return status < 0 ? status : document_parse(document, path, bytes.data, bytes.size, error);
}
