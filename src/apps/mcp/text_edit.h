/* Replaces exact text in a file's contents, and leaves every other byte as it is.
 *
 * Models write "\n" whatever a file has. So unless the old text has a carriage return of its own, its "\n" also matches
 * "\r\n", and the new text gets the line ends of the place where it goes. */
#pragma once

#include "base/buffer.h"

enum { TEXT_EDIT_MAX_BYTES = 32 << 20 };

struct text_edit {
    struct cursor old_text, new_text;
    bool replaces_all; /* or else there must be just one match */

    /* What was done. */
    size_t count, first_line;
};

int text_edit_apply(struct text_edit *edit, struct cursor contents, struct buffer *edited, cordon_error *error);
