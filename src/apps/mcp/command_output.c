#include "apps/mcp/command_output.h"

#include "base/scope.h"

enum { MAX_RECENT_BYTES = 4 << 10 };

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* How many of the last bytes begin a character without ending it. */
static size_t cut_character_size(const struct buffer *text)
{
    for (size_t size = 1; size <= 3 && size <= text->size; size++) {
        char byte = text->data[text->size - size];
        uint8_t lead = (uint8_t)byte;
        if (!continues_character(byte))
            return size < (lead >= 0xf0 ? 4U : lead >= 0xe0 ? 3U : lead >= 0xc0 ? 2U : 1U) ? size : 0;
    }
    return 0;
}

static void keep(struct command_output *output, size_t index, size_t size)
{
    struct buffer *pending = &output->streams[index].cut_character;
    struct buffer *recent = &output->recent;
    if (!size)
        return;
    excerpt_add(&output->streams[index].whole, pending->data, size);
    excerpt_add(&output->streams[index].unread, pending->data, size);
    buffer_add(recent, pending->data, size);
    buffer_drop_front(pending, size);
    if (recent->size <= MAX_RECENT_BYTES)
        return;
    size_t excess = recent->size - MAX_RECENT_BYTES;
    for (int i = 0; i < 3 && continues_character(recent->data[excess]); i++)
        excess++;
    buffer_drop_front(recent, excess);
}

void command_output_add(struct command_output *output, enum cordon_stream stream, const char *bytes, size_t size)
{
    size_t index = stream == CORDON_STDERR;
    struct buffer *pending = &output->streams[index].cut_character;
    buffer_add(pending, bytes, size);
    keep(output, index, pending->size - cut_character_size(pending));
}

void command_output_end(struct command_output *output)
{
    for (size_t i = 0; i < COUNT_OF(output->streams); i++) {
        keep(output, i, output->streams[i].cut_character.size);
        buffer_free(&output->streams[i].cut_character);
    }
    buffer_free(&output->recent);
}

void command_output_take(struct command_output *output, bool from_start, struct buffer *text)
{
    for (size_t i = 0; i < COUNT_OF(output->streams); i++) {
        const struct excerpt *excerpt = from_start ? &output->streams[i].whole : &output->streams[i].unread;
        if (i == 1 && excerpt->total_bytes)
            buffer_add_text(text, "[stderr]\n");
        excerpt_write(excerpt, text);
        excerpt_free(&output->streams[i].unread);
    }
    buffer_free(&output->recent);
}

void command_output_free(struct command_output *output)
{
    for (size_t i = 0; i < COUNT_OF(output->streams); i++) {
        excerpt_free(&output->streams[i].whole);
        excerpt_free(&output->streams[i].unread);
        buffer_free(&output->streams[i].cut_character);
    }
    buffer_free(&output->recent);
}
