/* A parsed YAML or JSON file, as a tree that remembers its line numbers. Scalars stay text, so that whoever reads a key
 * decides its type: `on`, `no` and `1.10` mean what they say. */
#pragma once

#include "base/list.h"

#include <stdint.h>

enum node_kind { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    unsigned line; /* from 1, and its key's if it has one; 0 where unknown */
    bool quoted;
    char *key;  /* within a mapping, where no two are equal */
    char *text; /* for NODE_TEXT: UTF-8 with no NUL */
    struct node *items;
    size_t count;
};

struct document {
    char *name;       /* for messages */
    struct node root; /* NODE_NULL for a file with nothing but comments */
};

void node_free(struct node *node);
void document_free(struct document *document);

/* Puts "FILE:LINE: KEY: " before the message in `error`, and returns `code`. */
int document_blame(const struct document *document, const struct node *node, int code, cordon_error *error);
#define document_fail(document, node, error, ...)                                                                      \
    (error_set(error, CORDON_ERROR_INVALID, __VA_ARGS__), document_blame(document, node, 0, error),                    \
     -(int)CORDON_ERROR_INVALID)

/* NULL unless `map` is a mapping with that key. `map` may be NULL. */
const struct node *node_member(const struct node *map, const char *key);

/* Each of these fails with the file, the line and what was expected. */
int document_text(const struct document *document, const struct node *node, const char **text, cordon_error *error);
/* Appends a list of texts, or a single one. */
int document_texts(const struct document *document, const struct node *node, struct strings *texts,
                   cordon_error *error);
int document_switch(const struct document *document, const struct node *node, bool *on, cordon_error *error);
/* `parse` is one of base/units.h. Zero is refused. */
int document_quantity(const struct document *document, const struct node *node,
                      int (*parse)(const char *, uint64_t *, cordon_error *), uint64_t *value, cordon_error *error);
/* A mapping, whose keys are all among `keys` (which ends with NULL) unless that is NULL. */
int document_mapping(const struct document *document, const struct node *node, const char *const *keys,
                     cordon_error *error);
/* The root's optional "schema_version" is one that this release reads. */
int document_check_version(const struct document *document, cordon_error *error);
