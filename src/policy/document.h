/* Reads a YAML or JSON file into a tree, within fixed limits. Aliases and merge keys are expanded. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "policy/document_tree.h"

/* The counts are taken with aliases expanded. */
enum {
    DOCUMENT_MAX_BYTES = 1 << 20,
    DOCUMENT_MAX_TEXT_BYTES = 4 << 20,
    DOCUMENT_MAX_NODES = 1 << 15,
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_KEYS = 1024, /* in one mapping */
    DOCUMENT_MAX_ANCHORS = 256,
};

/* Pure. Takes UTF-8, or UTF-16 with its byte order mark. Call document_free either way. */
int document_parse(struct document *document, const char *name, const void *bytes, size_t size, cordon_error *error);
/* Reads a regular file, or appends its bytes for parsing later. `what` is for messages, such as "policy file". */
int document_load(struct document *document, const char *what, const char *path, cordon_error *error);
int document_read(const char *what, const char *path, struct buffer *bytes, cordon_error *error);
