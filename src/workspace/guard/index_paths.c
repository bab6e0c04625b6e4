#include "workspace/guard/index_paths.h"

#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/index_format.h"

#include <ctype.h>
#include <string.h>

enum { KNOWN_EXTENDED_FLAGS = 0x6000, STAGE_MASK = 0x3000, LENGTH_MASK = 0xfff, EXTENSION_HEADER_BYTES = 8 };

struct index {
    struct cursor whole;
    struct index_format format;
};

static bool is_gits_name(const char *name, size_t length)
{
    char copy[NAME_MAX + 1];
    return (name[0] == '.' || !isascii(name[0])) && text_print(copy, sizeof(copy), "%.*s", (int)length, name) &&
           fold_is_named(copy, ".git");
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

/* Git goes by the length in the flags, so that must be the true one. */
static bool has_plain_entries(const struct index *index, struct cursor *entries, uint32_t count)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    for (struct index_entry entry; count > 0; count--)
        if (!index_format_read_entry(entries, &index->format, &path, &entry) || !is_plain(path.data) ||
            (entry.flags & LENGTH_MASK) != (path.size < LENGTH_MASK ? path.size : LENGTH_MASK))
            return false;
    return true;
}

/* Git's threads each read a block of entries, from an offset in this table. */
static bool has_plain_blocks(const struct index *index, struct cursor table)
{
    uint32_t count = index->format.entry_count;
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
    size_t id_bytes = index->format.id_bytes;
    const size_t hash_sizes[] = { INDEX_SHA1_BYTES, id_bytes };
    for (size_t i = 0; i < COUNT_OF(hash_sizes); i++) {
        struct cursor mark = index->whole;
        cursor_bytes(&mark, mark.left - id_bytes - hash_sizes[i] - sizeof(uint32_t) - EXTENSION_HEADER_BYTES);
        const char *header = cursor_bytes(&mark, EXTENSION_HEADER_BYTES);
        if (header && memcmp(header, "EOIE", INDEX_NAME_BYTES) == 0 && cursor_u32(&mark) != end_of_entries)
            return false;
    }
    return true;
}

static bool is_plain_index(struct cursor bytes, size_t id_bytes)
{
    struct index index = { bytes, { .id_bytes = id_bytes } };
    struct cursor extension;
    if (!index_format_read_header(&bytes, &index.format) ||
        !has_plain_entries(&index, &bytes, index.format.entry_count) ||
        !marks_true_end(&index, index.whole.left - bytes.left))
        return false;
    for (const char *name; (name = index_format_read_extension(&bytes, &index.format, &extension));)
        if (memcmp(name, "IEOT", INDEX_NAME_BYTES) == 0 && !has_plain_blocks(&index, extension))
            return false;
    return index_format_is_at_end(&bytes, &index.format);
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
    struct index index = { bytes, { .id_bytes = INDEX_SHA1_BYTES } };
    index_format_read_header(&bytes, &index.format);
    for (uint32_t count = index.format.entry_count; count > 0 && !bytes.failed; count--) {
        size_t left_at_entry = bytes.left;
        cursor_bytes(&bytes, INDEX_STATUS_BYTES + INDEX_SHA1_BYTES);
        uint16_t flags = cursor_u16(&bytes);
        if ((flags & INDEX_FLAG_EXTENDED) && (cursor_u16(&bytes) & ~KNOWN_EXTENDED_FLAGS))
            break;
        index_format_cut_path(&bytes, index.format.version, &path);
        size_t kept = path.size;
        buffer_add_text(&path, bytes.failed ? "" : (const char *)bytes.at);
        if (path.failed || (!(flags & STAGE_MASK) && leads_astray(path.data)))
            return true;
        size_t length = (flags & LENGTH_MASK) == LENGTH_MASK ? path.size : flags & LENGTH_MASK;
        cursor_bytes(&bytes, length + 1 - kept);
        index_format_skip_padding(&bytes, index.format.version, left_at_entry);
    }
    return !marks_true_end(&index, 0);
}

bool index_paths_are_plain(const struct buffer *index)
{
    struct cursor bytes = cursor_over(index->data, index->size);
    return is_plain_index(bytes, INDEX_SHA1_BYTES) ||
           (is_plain_index(bytes, INDEX_SHA256_BYTES) && !hides_paths(bytes));
}
