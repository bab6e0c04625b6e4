#include "sandbox/supervisor/output_buffer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 32 * 1024 };

struct output_block {
    struct output_block *next;
    uint8_t is_stderr[BLOCK_BYTES / CHAR_BIT];
    char bytes[]; /* BLOCK_BYTES, until the buffer is sealed */
};

static bool is_stderr(const struct output_block *block, size_t index)
{
    return block->is_stderr[index / CHAR_BIT] >> index % CHAR_BIT & 1;
}

static bool add_block(struct output_buffer *buffer)
{
    struct output_block *block = malloc(sizeof(*block) + BLOCK_BYTES);
    if (!block)
        return false;
    block->next = NULL;
    memset(block->is_stderr, 0, sizeof(block->is_stderr));
    *(buffer->last ? &buffer->last->next : &buffer->first) = block;
    buffer->last = block;
    return true;
}

bool output_buffer_add(struct output_buffer *buffer, enum cordon_stream stream, const char *bytes, size_t size)
{
    while (size > 0) {
        size_t used = buffer->end % BLOCK_BYTES;
        size_t step = size < BLOCK_BYTES - used ? size : BLOCK_BYTES - used;
        if (buffer->is_sealed || (used == 0 && !add_block(buffer)))
            return false;
        memcpy(buffer->last->bytes + used, bytes, step);
        for (size_t i = used; stream == CORDON_STDERR && i < used + step; i++)
            buffer->last->is_stderr[i / CHAR_BIT] |= (uint8_t)(1U << i % CHAR_BIT);
        buffer->end += step;
        bytes += step;
        size -= step;
    }
    return true;
}

bool output_buffer_trim(struct output_buffer *buffer, uint64_t needed)
{
    while (buffer->end - buffer->start >= OUTPUT_BUFFER_BYTES + BLOCK_BYTES) {
        if (needed < buffer->start + BLOCK_BYTES)
            return false;
        struct output_block *oldest = buffer->first;
        buffer->first = oldest->next;
        buffer->start += BLOCK_BYTES;
        free(oldest);
    }
    return true;
}

size_t output_buffer_peek(const struct output_buffer *buffer, uint64_t position, uint64_t max_size,
                          enum cordon_stream *stream, const char **bytes)
{
    const struct output_block *block = buffer->first;
    for (uint64_t skipped = (position - buffer->start) / BLOCK_BYTES; skipped > 0; skipped--)
        block = block->next;
    size_t from = position % BLOCK_BYTES;
    size_t limit = max_size < BLOCK_BYTES - from ? from + (size_t)max_size : BLOCK_BYTES;
    bool on_stderr = is_stderr(block, from);
    size_t to = from;
    while (to < limit && is_stderr(block, to) == on_stderr)
        to += to % CHAR_BIT == 0 && block->is_stderr[to / CHAR_BIT] == (on_stderr ? UINT8_MAX : 0) ? CHAR_BIT : 1;
    *stream = on_stderr ? CORDON_STDERR : CORDON_STDOUT;
    *bytes = block->bytes + from;
    return (to < limit ? to : limit) - from;
}

/* By a copy, since realloc would leave a hole that is just too small for the next block. */
void output_buffer_seal(struct output_buffer *buffer)
{
    size_t size = sizeof(struct output_block) + (size_t)buffer->end;
    struct output_block *copy = buffer->first && buffer->end < BLOCK_BYTES ? malloc(size) : NULL;
    buffer->is_sealed = true;
    if (!copy)
        return;
    memcpy(copy, buffer->first, size);
    free(buffer->first);
    buffer->first = buffer->last = copy;
}

void output_buffer_free(struct output_buffer *buffer)
{
    for (struct output_block *block; (block = buffer->first);) {
        buffer->first = block->next;
        free(block);
    }
    *buffer = (struct output_buffer){ 0 };
}
