/* The layout of git's index, versions 2 to 4. Each reader moves a cursor on, and marks it as failed on bad bytes. */
#pragma once

#include "base/buffer.h"

/* The file does not say which hash names its objects, so callers try each. */
enum { INDEX_SHA1_BYTES = 20, INDEX_SHA256_BYTES = 32 };

enum {
    INDEX_MAX_BYTES = 256 << 20,
    INDEX_STATUS_BYTES = 40, /* what an entry has before its object's id */
    INDEX_FLAG_EXTENDED = 0x4000,
    INDEX_NAME_BYTES = 4, /* of an extension */
};

struct index_format {
    size_t id_bytes;
    uint32_t version;
    uint32_t entry_count;
};

struct index_entry {
    const uint8_t *mode;  /* four bytes */
    struct cursor listed; /* the id, the flags and the path, as they are stored */
    uint16_t flags;
};

/* Fills in all of `format` but `id_bytes`. */
bool index_format_read_header(struct cursor *bytes, struct index_format *format);
/* `path` holds the previous entry's, on which version 4 builds, and is given this one's. */
bool index_format_read_entry(struct cursor *bytes, const struct index_format *format, struct buffer *path,
                             struct index_entry *entry);
/* Returns the name of the next extension; or NULL where only the checksum is left, or the bytes are bad. */
const char *index_format_read_extension(struct cursor *bytes, const struct index_format *format, struct cursor *body);
/* Whether all has been read but the checksum. */
bool index_format_is_at_end(const struct cursor *bytes, const struct index_format *format);

/* Two parts of an entry, for a reader that must be as lax as git's. */
void index_format_cut_path(struct cursor *bytes, uint32_t version, struct buffer *path);
void index_format_skip_padding(struct cursor *bytes, uint32_t version, size_t left_at_entry);
