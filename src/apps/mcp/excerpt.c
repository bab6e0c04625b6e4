#include "apps/mcp/excerpt.h"

#include "apps/mcp/session.h"

#include <inttypes.h>

/* Errors and summaries come last. */
enum { HEAD_BYTES = SESSION_MAX_REPLY_BYTES / 8, TAIL_BYTES = SESSION_MAX_REPLY_BYTES / 2 - HEAD_BYTES };

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t size)
{
    size_t room = HEAD_BYTES - excerpt->head.size;
    size_t first = size < room ? size : room;
    buffer_add(&excerpt->head, bytes, first);
    buffer_add(&excerpt->tail, bytes + first, size - first);
    if (excerpt->tail.size > TAIL_BYTES)
        buffer_drop_front(&excerpt->tail, excerpt->tail.size - TAIL_BYTES);
    excerpt->total_bytes += size;
}

void excerpt_write(const struct excerpt *excerpt, struct buffer *out)
{
    uint64_t left_out = excerpt->total_bytes - excerpt->head.size - excerpt->tail.size;
    buffer_add(out, excerpt->head.data, excerpt->head.size);
    if (left_out)
        buffer_add_format(out, "\n[output truncated: %" PRIu64 " of %" PRIu64 " bytes left out here]\n", left_out,
                          excerpt->total_bytes);
    buffer_add(out, excerpt->tail.data, excerpt->tail.size);
    if (out->size && out->data[out->size - 1] != '\n')
        buffer_add_text(out, "\n");
}

void excerpt_free(struct excerpt *excerpt)
{
    buffer_free(&excerpt->head);
    buffer_free(&excerpt->tail);
    excerpt->total_bytes = 0;
}
