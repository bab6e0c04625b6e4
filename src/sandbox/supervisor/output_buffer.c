#include "sandbox/supervisor/output_buffer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 32 * 1024 };

struct block {
    struct block *next;
    uint8_t is_stderr[BLOCK_BYTES / CHAR_BIT];
    char bytes[BLOCK_BYTES];
};

static bool is_stderr(const struct block *block, size_t index)
{
    return block->is_stderr[index / CHAR_BIT] >> index % CHAR_BIT & 1;
}

static bool add_block(struct backlog *backlog)
{
    struct block *block = malloc(sizeof(*block));
    if (!block)
        return false;
    block->next = NULL;
    memset(block->is_stderr, 0, sizeof(block->is_stderr));
    *(backlog->last ? &backlog->last->next : &backlog->first) = block;
    backlog->last = block;
    return true;
}

bool backlog_add(struct backlog *backlog, enum cordon_stream stream, const char *bytes, size_t size)
{
    while (size > 0) {
        size_t used = backlog->end % BLOCK_BYTES;
        size_t step = size < BLOCK_BYTES - used ? size : BLOCK_BYTES - used;
        if (used == 0 && !add_block(backlog))
            return false;
        memcpy(backlog->last->bytes + used, bytes, step);
        for (size_t i = used; stream == CORDON_STDERR && i < used + step; i++)
            backlog->last->is_stderr[i / CHAR_BIT] |= (uint8_t)(1U << i % CHAR_BIT);
        backlog->end += step;
        bytes += step;
        size -= step;
    }
    return true;
}

bool backlog_trim(struct backlog *backlog, uint64_t needed)
{
    while (backlog->end - backlog->start >= BACKLOG_BYTES + BLOCK_BYTES) {
        if (needed < backlog->start + BLOCK_BYTES)
            return false;
        struct block *oldest = backlog->first;
        backlog->first = oldest->next;
        backlog->start += BLOCK_BYTES;
        free(oldest);
    }
    return true;
}

size_t backlog_piece(const struct backlog *backlog, uint64_t position, uint64_t max_size, enum cordon_stream *stream,
                     const char **bytes)
{
    const struct block *block = backlog->first;
    for (uint64_t skipped = (position - backlog->start) / BLOCK_BYTES; skipped > 0; skipped--)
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

void backlog_free(struct backlog *backlog)
{
    for (struct block *block; (block = backlog->first);) {
        backlog->first = block->next;
        free(block);
    }
    *backlog = (struct backlog){ 0 };
}
