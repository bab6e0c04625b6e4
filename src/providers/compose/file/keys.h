/* Reading a Compose file by tables of keys, and the kinds of value that several keys have. */
#pragma once

#include "base/json.h"
#include "policy/document.h"
#include "providers/compose/file/source_file.h"

struct parser {
    struct document document;
    const struct strings *variables;
    json_t *notices;
    json_t *service; /* the one being read */
    size_t unnamed_volumes, dollar_signs, expanded_bytes;
    cordon_error *error;
};

#define refuse(parser, node, ...) document_fail(&(parser)->document, node, (parser)->error, __VA_ARGS__)

/* Reads `node` into the member `as` of `into`. */
typedef int key_reader(struct parser *parser, const struct node *node, json_t *into, const char *as);

/* A table of them ends with a NULL name. A key with neither a reader nor a refusal is passed over. */
struct key {
    const char *name;
    key_reader *read;
    const char *as; /* NULL for its own name */
    const char *refusal;
};

/* Refuses a key that the table lacks, unless it starts with "x-". A null value counts as absent. */
int keys_read(struct parser *parser, const struct node *map, const struct key *keys, json_t *into);
/* Takes `value`. A NULL `as` appends to a list. */
int keys_put(struct parser *parser, json_t *into, const char *as, json_t *value);
/* The member, which is first made with `make` if there is none. */
json_t *keys_member(json_t *object, const char *name, json_t *(*make)(void));
/* The items of a list or a mapping, or the node itself if it is text. */
const struct node *keys_items_of(const struct node *node, size_t *count);
/* Of a service, a network, a volume or a host. */
int keys_check_name(struct parser *parser, const struct node *node, const char *name);
key_reader keys_read_text, keys_read_switch, keys_read_size, keys_read_count, keys_read_duration, keys_read_thousandths,
    keys_read_pairs, keys_read_words;
