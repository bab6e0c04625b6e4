#include "workspace/guard/index_paths.h"

#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/fold.h"

#include <string.h>

enum {
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    STATUS_BYTES = 40,
    FLAG_EXTENDED = 0x4000,
    KNOWN_EXTENDED_FLAGS = 0x6000,
    STAGE_MASK = 0x3000,
    LENGTH_MASK = 0xfff,
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    ENTRY_ALIGNMENT = 8,
    EXTENSION_HEADER_BYTES = 8,
    MAX_PATH_BYTES = 64 * 1024,
};

struct index {
    struct cursor whole;
    uint32_t version;
    size_t id_bytes;
};

static bool is_gits_name(const char *name, size_t length)
{
    char copy[NAME_MAX + 1];
    return (name[0] == '.' || (uint8_t)name[0] >= VARINT_MORE) &&
           text_print(copy, sizeof(copy), "%.*s", (int)length, name) && fold_is_named(copy, ".git");
}

/* A split index has entries with no path, and a sparse one folders with a slash at the end. */
static bool is_plain(const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (!length || (length == 2 && text_after(path, "..")) || is_gits_name(path, length))
            return false;
    }
    return true;
}

/* Version 4 gives how much of the previous path to cut off, and then what follows. */
static void cut_previous(struct cursor *entries, struct buffer *path)
{
    uint8_t byte = cursor_u8(entries);
    size_t cut = byte & ~VARINT_MORE;
    while ((byte & VARINT_MORE) && cut <= MAX_PATH_BYTES) {
        byte = cursor_u8(entries);
        cut = (cut + 1) << VARINT_BITS | (byte & ~VARINT_MORE);
    }
    entries->failed |= cut > MAX_PATH_BYTES;
    path->size = cut < path->size ? path->size - cut : 0;
}

/* Git goes by the length in the flags, so that must be the true one. */
static bool has_plain_entries(const struct index *index, struct cursor *entries, uint32_t count)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    for (; count > 0; count--) {
        size_t left_at_start = entries->left;
        cursor_bytes(entries, STATUS_BYTES + index->id_bytes);
        uint16_t flags = cursor_u16(entries);
        if (flags & FLAG_EXTENDED)
            cursor_u16(entries);
        if (index->version == 4)
            cut_previous(entries, &path);
        else
            path.size = 0;
        buffer_add_text(&path, cursor_string(entries));
        if (index->version < 4)
            cursor_bytes(entries, (entries->left - left_at_start) % ENTRY_ALIGNMENT);
        if (entries->failed || path.failed || path.size > MAX_PATH_BYTES || !is_plain(path.data) ||
            (flags & LENGTH_MASK) != (path.size < LENGTH_MASK ? path.size : LENGTH_MASK))
            return false;
    }
    return true;
}

/* Git's threads each read a block of entries, from an offset in this table. */
static bool has_plain_blocks(const struct index *index, struct cursor table, uint32_t count)
{
    cursor_u32(&table);
    while (table.left && !table.failed) {
        struct cursor entries = index->whole;
        cursor_bytes(&entries, cursor_u32(&table));
        uint32_t block_count = cursor_u32(&table);
        if (block_count > count || !has_plain_entries(index, &entries, block_count))
            return false;
        count -= block_count;
    }
    return true;
}

/* They find that table through a mark at the end of the file, which says where the extensions begin. */
static bool marks_true_end(const struct index *index, size_t end_of_entries)
{
    const size_t hash_sizes[] = { SHA1_BYTES, index->id_bytes };
    for (size_t i = 0; i < COUNT_OF(hash_sizes); i++) {
        struct cursor mark = index->whole;
        cursor_bytes(&mark, mark.left - index->id_bytes - hash_sizes[i] - sizeof(uint32_t) - EXTENSION_HEADER_BYTES);
        const char *header = cursor_bytes(&mark, EXTENSION_HEADER_BYTES);
        if (header && memcmp(header, "EOIE", 4) == 0 && cursor_u32(&mark) != end_of_entries)
            return false;
    }
    return true;
}

static bool is_plain_index(struct cursor bytes, size_t id_bytes)
{
    struct index index = { bytes, .id_bytes = id_bytes };
    const char *signature = cursor_bytes(&bytes, 4);
    index.version = cursor_u32(&bytes);
    uint32_t count = cursor_u32(&bytes);
    if (bytes.failed || memcmp(signature, "DIRC", 4) != 0 || index.version < 2 || index.version > 4 ||
        !has_plain_entries(&index, &bytes, count) || !marks_true_end(&index, index.whole.left - bytes.left))
        return false;
    while (bytes.left > id_bytes && !bytes.failed) {
        const char *name = cursor_bytes(&bytes, 4);
        struct cursor extension = cursor_slice(&bytes, cursor_u32(&bytes));
        if (!bytes.failed && memcmp(name, "IEOT", 4) == 0 && !has_plain_blocks(&index, extension, count))
            return false;
    }
    return !bytes.failed && bytes.left == id_bytes;
}

/* Random bytes hardly ever begin like a real absolute path, or spell a name that matters. */
static bool leads_astray(const char *path)
{
    if (path[0] == '/' && strspn(path + 1, "./abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") >= 3)
        return true;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (text_after(path, "../") || is_gits_name(path, length))
            return true;
    }
    return false;
}

/* The file does not say which hash names its objects, and a forger could fit a short id and a path into the place of a
 * long id. So it is also read as the git of a SHA-1 repository would, which is lax, until that would give up. */
static bool hides_paths(struct cursor bytes)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    const struct index index = { bytes, .id_bytes = SHA1_BYTES };
    cursor_u32(&bytes);
    uint32_t version = cursor_u32(&bytes);
    for (uint32_t count = cursor_u32(&bytes); count > 0 && !bytes.failed; count--) {
        size_t left_at_start = bytes.left;
        cursor_bytes(&bytes, STATUS_BYTES + SHA1_BYTES);
        uint16_t flags = cursor_u16(&bytes);
        if ((flags & FLAG_EXTENDED) && (cursor_u16(&bytes) & ~KNOWN_EXTENDED_FLAGS))
            break;
        if (version == 4)
            cut_previous(&bytes, &path);
        else
            path.size = 0;
        size_t kept = path.size;
        buffer_add_text(&path, bytes.failed ? "" : (const char *)bytes.at);
        if (path.failed || (!(flags & STAGE_MASK) && leads_astray(path.data)))
            return true;
        size_t length = (flags & LENGTH_MASK) == LENGTH_MASK ? path.size : flags & LENGTH_MASK;
        cursor_bytes(&bytes, length + 1 - kept);
        if (version < 4)
            cursor_bytes(&bytes, (bytes.left - left_at_start) % ENTRY_ALIGNMENT);
    }
    return !marks_true_end(&index, 0);
}

bool index_paths_are_plain(const struct buffer *index)
{
    struct cursor bytes = cursor_over(index->data, index->size);
    return is_plain_index(bytes, SHA1_BYTES) || (is_plain_index(bytes, SHA256_BYTES) && !hides_paths(bytes));
}
