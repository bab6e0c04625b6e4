/* What a detached command has written to stdout and stderr, in the order it was read. A position counts bytes of both
 * from the start. Memory follows the number of bytes held, however the streams alternate. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { OUTPUT_BUFFER_BYTES = 1 << 20 };

struct output_block;

/* Zeroed is empty. */
struct output_buffer {
    struct output_block *first, *last;
    uint64_t start, end;
    bool is_sealed;
};

/* False when out of memory, or sealed. */
bool output_buffer_add(struct output_buffer *buffer, enum cordon_stream stream, const char *bytes, size_t size);
/* Drops what is older than the last OUTPUT_BUFFER_BYTES, but nothing from `needed` on. False if that leaves it too
 * long. */
bool output_buffer_trim(struct output_buffer *buffer, uint64_t needed);
/* The bytes of one stream that start at `position`, which is held. Returns their number, at most `max_size`. */
size_t output_buffer_peek(const struct output_buffer *buffer, uint64_t position, uint64_t max_size,
                          enum cordon_stream *stream, const char **bytes);
/* No more is to come. A short output, as most are, then gives up the rest of its block. */
void output_buffer_seal(struct output_buffer *buffer);
void output_buffer_free(struct output_buffer *buffer);
