/* Keeps a sandbox's output within the terminal's window: it cannot type into the terminal, read it or reach the
 * clipboard.
 *
 * A sequence is held until it is complete, and then passed on or dropped as a whole. So each piece of output leaves the
 * terminal between sequences, and nothing can be built from the pieces of several writes or streams. */
#pragma once

#include "base/buffer.h"

/* Longer ones are dropped. Only an image needs more than the first. */
enum { ESCAPE_MAX_BYTES = 8 << 10, ESCAPE_IMAGE_MAX_BYTES = 4 << 20 };

/* Zeroed is ready for use. */
struct escape_filter {
    uint8_t state;
    char character[4]; /* the start of one in UTF-8 */
    uint8_t character_size;
    bool rejected;          /* the sequence will be dropped, and no more of it is held */
    struct buffer sequence; /* from its ESC */
    struct buffer output;
};

/* Returns what may be shown now, which lasts until the next call. It has `failed` set when memory ran out. */
const struct buffer *escape_filter_apply(struct escape_filter *filter, const char *bytes, size_t size);
/* Drops what is held, and leaves the filter ready for use. */
void escape_filter_free(struct escape_filter *filter);
