/* Looks into JSON without parsing it. A request must be answered under its id, spelt as it came, even where the parser
 * refuses the message or would change the id. Nothing here checks that the text is valid. */
#pragma once

#include "base/buffer.h"

/* The text of an object's last member of that name, or an empty cursor. */
struct cursor raw_json_member(struct cursor object, const char *name);

/* If `text` is one whole array, moves to its first element and returns true. */
bool raw_json_enter_array(struct cursor *text);
/* Takes the next of those elements; false at the end. */
bool raw_json_next(struct cursor *elements, struct cursor *element);

/* Writes \uFFFD over each escape that is half of a surrogate pair, and returns whether there was one. */
bool raw_json_replace_lone_surrogates(char *text, size_t size);

/* Zeroed is the start of a text. */
struct raw_json_place {
    size_t depth;
    bool in_string, after_backslash;
};

/* The start of a text of any length, with every nested object and array emptied. Zeroed is empty. */
struct raw_json_outline {
    struct raw_json_place place;
    struct buffer text;
};
void raw_json_outline_add(struct raw_json_outline *outline, const char *bytes, size_t size);
