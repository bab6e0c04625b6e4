#include "workspace/guard/index_format.h"

#include <string.h>

enum {
    BYTES_BEFORE_MODE = 24, /* two times, the device and the inode */
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    ENTRY_ALIGNMENT = 8,
    MAX_PATH_BYTES = 64 * 1024,
};

bool index_format_read_header(struct cursor *bytes, struct index_format *format)
{
    const char *signature = cursor_bytes(bytes, INDEX_NAME_BYTES);
    format->version = cursor_u32(bytes);
    format->entry_count = cursor_u32(bytes);
    return !bytes->failed && memcmp(signature, "DIRC", INDEX_NAME_BYTES) == 0 && format->version >= 2 &&
           format->version <= 4;
}

/* Version 4 gives how much of the previous path to cut off, and then what follows. */
void index_format_cut_path(struct cursor *bytes, uint32_t version, struct buffer *path)
{
    if (version != 4) {
        buffer_truncate(path, 0);
        return;
    }
    uint8_t byte = cursor_u8(bytes);
    size_t cut = byte & ~VARINT_MORE;
    while ((byte & VARINT_MORE) && cut <= MAX_PATH_BYTES) {
        byte = cursor_u8(bytes);
        cut = (cut + 1) << VARINT_BITS | (byte & ~VARINT_MORE);
    }
    bytes->failed |= cut > MAX_PATH_BYTES;
    buffer_truncate(path, cut < path->size ? path->size - cut : 0);
}

void index_format_skip_padding(struct cursor *bytes, uint32_t version, size_t left_at_entry)
{
    if (version < 4)
        cursor_bytes(bytes, (bytes->left - left_at_entry) % ENTRY_ALIGNMENT);
}

bool index_format_read_entry(struct cursor *bytes, const struct index_format *format, struct buffer *path,
                             struct index_entry *entry)
{
    size_t left_at_entry = bytes->left;
    cursor_bytes(bytes, BYTES_BEFORE_MODE);
    entry->mode = cursor_bytes(bytes, INDEX_STATUS_BYTES - BYTES_BEFORE_MODE);
    entry->listed = *bytes;
    cursor_bytes(bytes, format->id_bytes);
    entry->flags = cursor_u16(bytes);
    if (entry->flags & INDEX_FLAG_EXTENDED)
        cursor_u16(bytes);
    index_format_cut_path(bytes, format->version, path);
    buffer_add_text(path, cursor_string(bytes));
    entry->listed.left -= bytes->left;
    index_format_skip_padding(bytes, format->version, left_at_entry);
    bytes->failed |= path->failed || path->size > MAX_PATH_BYTES;
    return !bytes->failed;
}

const char *index_format_read_extension(struct cursor *bytes, const struct index_format *format, struct cursor *body)
{
    if (bytes->left <= format->id_bytes)
        return NULL;
    const char *name = cursor_bytes(bytes, INDEX_NAME_BYTES);
    *body = cursor_slice(bytes, cursor_u32(bytes));
    return bytes->failed ? NULL : name;
}

bool index_format_is_at_end(const struct cursor *bytes, const struct index_format *format)
{
    return !bytes->failed && bytes->left == format->id_bytes;
}
