/* What is kept of a command's output, in bounded memory. */
#pragma once

#include "apps/mcp/excerpt.h"

/* Zeroed is empty. */
struct command_output {
    struct {
        struct excerpt whole, unread;
        struct buffer cut_character; /* held back, since each answer must be UTF-8 by itself */
    } streams[2];
    struct buffer recent; /* the end of what both have had since the last progress notification */
};

void command_output_add(struct command_output *output, enum cordon_stream stream, const char *bytes, size_t size);
/* No more will come. */
void command_output_end(struct command_output *output);
/* Appends what has not been taken before, or else all of it. */
void command_output_take(struct command_output *output, bool from_start, struct buffer *text);
void command_output_free(struct command_output *output);
