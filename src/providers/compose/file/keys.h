/* What the parts of stack_parse share. */
#pragma once

#include "policy/document.h"
#include "providers/compose/file/stack.h"

struct reading {
    struct document document;
    const struct strings *variables;
    json_t *notices;
    json_t *service; /* the one being read */
    size_t unnamed_volumes, dollar_signs, expanded_bytes;
    cordon_error *error;
};

#define refuse(reading, node, ...) document_fail(&(reading)->document, node, (reading)->error, __VA_ARGS__)

/* Reads `node` into the member `as` of `into`. */
typedef int key_reader(struct reading *reading, const struct node *node, json_t *into, const char *as);

/* A table of them ends with a NULL name. A key with neither a reader nor a refusal is passed over. */
struct key {
    const char *name;
    key_reader *read;
    const char *as; /* NULL for its own name */
    const char *refusal;
};

/* keys.c */

/* Refuses a key that the table lacks, unless it starts with "x-". A null value counts as absent. */
int read_keys(struct reading *reading, const struct node *map, const struct key *keys, json_t *into);
/* Takes `value`. A NULL `as` appends to a list. */
int put(struct reading *reading, json_t *into, const char *as, json_t *value);
/* The member, which is first made with `make` if there is none. */
json_t *member(json_t *object, const char *name, json_t *(*make)(void));
/* The items of a list or a mapping, or the node itself if it is text. */
const struct node *items_of(const struct node *node, size_t *count);
/* Of a service, a network, a volume or a host. */
int check_label(struct reading *reading, const struct node *node, const char *name);
key_reader read_text, read_switch, read_size, read_count, read_duration, read_thousandths, read_pairs, read_words;

/* service.c */
json_t *read_service(struct reading *reading, const struct node *node);

/* mounts.c */
key_reader read_volumes, read_tmpfs, read_shared_files;

/* variables.c */

/* Appends `text` with its $NAME and ${NAME...} replaced, from the first of the two lists that has the name. */
int interpolate(const char *text, const struct strings *first, const struct strings *second, struct buffer *out,
                cordon_error *error);
