/* Bytes being built, and bytes being read. Numbers are big-endian. Both keep a failure once they meet one, so that a
 * run of calls needs a single check of `failed` at its end. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed is empty. Once anything has been added, a NUL follows the data. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Room for `size` more bytes, or NULL. Call buffer_commit with the number that were filled in. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Keeps at most `size` bytes, and the memory. Lowering `size` by hand would leave the NUL where it was. */
void buffer_truncate(struct buffer *buffer, size_t size);
/* Empties the buffer and returns its contents as an allocated string, or NULL if it had failed. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

void buffer_put_u8(struct buffer *buffer, uint8_t value);
void buffer_put_u16(struct buffer *buffer, uint16_t value);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
/* The text and its NUL. NULL is written as "". */
void buffer_put_string(struct buffer *buffer, const char *text);
void buffer_put_strings(struct buffer *buffer, const struct strings *list);
/* A u32 size, and the bytes. */
void buffer_put_sized(struct buffer *buffer, const void *bytes, size_t size);

/* All untrusted bytes are read through a cursor. Past the end, numbers are 0, strings "" and bytes NULL. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){ .at = bytes, .left = size };
}

const void *cursor_bytes(struct cursor *cursor, size_t size);
/* The next `size` bytes, as a cursor of their own. */
struct cursor cursor_slice(struct cursor *cursor, size_t size);
/* What buffer_put_sized wrote. */
struct cursor cursor_sized(struct cursor *cursor);
uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
/* Points into the cursor's bytes. */
const char *cursor_string(struct cursor *cursor);
void cursor_strings(struct cursor *cursor, struct strings *list);
