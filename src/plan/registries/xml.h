/* An XML document as a tree of elements, without attributes, comments or mixed content. */
#pragma once

#include "base/buffer.h"

enum { XML_MAX_DEPTH = 32 };

struct xml {
    char *name;
    struct buffer text; /* without the blanks around it */
    struct xml *parent, *first, *last, *next;
};

/* Returns the root, or NULL with the number of the line at which the bytes stop being XML. */
struct xml *xml_parse(const char *bytes, size_t size, size_t *line);
void xml_free(struct xml *element);

/* These accept NULL for an element that is missing. */
const struct xml *xml_first(const struct xml *element);
const struct xml *xml_child(const struct xml *element, const char *name);
/* The first element in the child `name`. */
const struct xml *xml_items(const struct xml *element, const char *name);
/* "" if there is no such child. */
const char *xml_child_text(const struct xml *element, const char *name);

/* Appends <name>text</name>. */
void xml_add_text(struct buffer *out, const char *name, const char *text);
/* Appends an element with all that is in it. */
void xml_add(struct buffer *out, const struct xml *element);
