/* What a detached command has written to stdout and stderr, in the order it was read. A position counts bytes of both
 * from the start. Memory follows the number of bytes held, however the streams alternate. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { BACKLOG_BYTES = 1 << 20 };

struct block;

/* Zeroed is empty. */
struct backlog {
    struct block *first, *last;
    uint64_t start, end;
};

/* False when out of memory. */
bool backlog_add(struct backlog *backlog, enum cordon_stream stream, const char *bytes, size_t size);
/* Drops what is older than the last BACKLOG_BYTES, but nothing from `needed` on. False if that leaves it too long. */
bool backlog_trim(struct backlog *backlog, uint64_t needed);
/* The bytes of one stream that start at `position`, which is held. Returns their number, at most `max_size`. */
size_t backlog_piece(const struct backlog *backlog, uint64_t position, uint64_t max_size, enum cordon_stream *stream,
                     const char **bytes);
void backlog_free(struct backlog *backlog);
