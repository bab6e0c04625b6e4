#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256 };

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 4 - buffer->size)
        buffer->failed = true;
    if (buffer->failed)
        return NULL;
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity) {
        size_t capacity = buffer->capacity ? 2 * buffer->capacity : FIRST_CAPACITY;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
        data[buffer->size] = '\0';
    }
    return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *room = buffer_reserve(buffer, size);
    if (!room || size == 0)
        return;
    memcpy(room, bytes, size);
    buffer_commit(buffer, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_add(buffer, text, (size_t)length);
    free(text);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size)
        buffer->data[buffer->size = size] = '\0';
}

char *buffer_take(struct buffer *buffer)
{
    char *text = NULL;
    if (buffer_reserve(buffer, 0)) {
        text = buffer->data;
        buffer->data = NULL;
    }
    buffer_free(buffer);
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}

static void put_number(struct buffer *buffer, uint64_t value, size_t size)
{
    uint8_t bytes[8];
    for (size_t i = size; i-- > 0; value >>= 8)
        bytes[i] = (uint8_t)value;
    buffer_add(buffer, bytes, size);
}

void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
    put_number(buffer, value, 1);
}

void buffer_put_u16(struct buffer *buffer, uint16_t value)
{
    put_number(buffer, value, 2);
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    put_number(buffer, value, 4);
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    put_number(buffer, value, 8);
}

void buffer_put_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text ? text : "", text ? strlen(text) + 1 : 1);
}

void buffer_put_sized(struct buffer *buffer, const void *bytes, size_t size)
{
    buffer->failed |= size > UINT32_MAX;
    buffer_put_u32(buffer, (uint32_t)size);
    if (size)
        buffer_add(buffer, bytes, size);
}

void buffer_put_strings(struct buffer *buffer, const struct strings *list)
{
    buffer_put_u32(buffer, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        buffer_put_string(buffer, list->items[i]);
    buffer->failed |= list->failed;
}

const void *cursor_bytes(struct cursor *cursor, size_t size)
{
    if (size > cursor->left)
        cursor->failed = true;
    if (cursor->failed) {
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    if (size) {
        cursor->at += size;
        cursor->left -= size;
    }
    return bytes;
}

struct cursor cursor_slice(struct cursor *cursor, size_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    return cursor->failed ? (struct cursor){ .failed = true } : cursor_over(bytes, size);
}

static uint64_t get_number(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)get_number(cursor, 1);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)get_number(cursor, 2);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)get_number(cursor, 4);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return get_number(cursor, 8);
}

struct cursor cursor_sized(struct cursor *cursor)
{
    return cursor_slice(cursor, cursor_u32(cursor));
}

const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *end = cursor->left ? memchr(cursor->at, '\0', cursor->left) : NULL;
    const char *text = cursor_bytes(cursor, end ? (size_t)(end - cursor->at) + 1 : SIZE_MAX);
    return text ? text : "";
}

void cursor_strings(struct cursor *cursor, struct strings *list)
{
    for (uint32_t count = cursor_u32(cursor); count > 0 && !cursor->failed; count--)
        strings_add(list, cursor_string(cursor));
    cursor->failed |= list->failed;
}
