/* The start and the end of a stream of any length. */
#pragma once

#include "base/buffer.h"

/* Zeroed is empty. */
struct excerpt {
    struct buffer head, tail;
    uint64_t total_bytes;
};

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t size);
/* Appends at most half of SESSION_MAX_REPLY_BYTES, with a line that says what was left out. */
void excerpt_write(const struct excerpt *excerpt, struct buffer *out);
void excerpt_free(struct excerpt *excerpt);
