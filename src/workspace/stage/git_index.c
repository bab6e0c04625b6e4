#include "workspace/stage/git_index.h"

#include "base/scope.h"
#include "os/file.h"
#include "workspace/guard/index_format.h"

#include <sodium.h>
#include <string.h>

/* Adds to `paths` too, unless that is NULL. */
static bool read_index(struct cursor index, size_t id_bytes, uint8_t out[SHA256_BYTES], struct strings *paths)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    struct index_format format = { .id_bytes = id_bytes };
    struct index_entry entry;
    struct cursor extension;
    crypto_hash_sha256_state hash;
    if (!index_format_read_header(&index, &format))
        return false;
    crypto_hash_sha256_init(&hash);
    for (uint32_t left = format.entry_count; left && index_format_read_entry(&index, &format, &path, &entry); left--) {
        if (paths)
            strings_add(paths, path.data);
        crypto_hash_sha256_update(&hash, entry.mode, sizeof(uint32_t));
        crypto_hash_sha256_update(&hash, entry.listed.at, entry.listed.left);
    }
    for (const char *name; (name = index_format_read_extension(&index, &format, &extension));)
        if (memcmp(name, "link", INDEX_NAME_BYTES) == 0) /* a split index lists the rest elsewhere */
            return false;
    crypto_hash_sha256_final(&hash, out);
    return index_format_is_at_end(&index, &format);
}

/* An index adds up for only one length of ids. */
bool git_index_digest(struct cursor index, uint8_t out[SHA256_BYTES])
{
    return read_index(index, INDEX_SHA1_BYTES, out, NULL) || read_index(index, INDEX_SHA256_BYTES, out, NULL);
}

static bool load(int fd, struct buffer *index)
{
    return fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 && read_all(fd, INDEX_MAX_BYTES, index) == 0;
}

bool git_index_digest_of(int fd, uint8_t out[SHA256_BYTES])
{
    AUTO(buffer_free) struct buffer index = { 0 };
    return load(fd, &index) && git_index_digest(cursor_over(index.data, index.size), out);
}

void git_index_list(int fd, struct strings *paths)
{
    AUTO(buffer_free) struct buffer index = { 0 };
    uint8_t digest[SHA256_BYTES];
    if (!load(fd, &index))
        return;
    struct cursor bytes = cursor_over(index.data, index.size);
    bool has_short_ids = read_index(bytes, INDEX_SHA1_BYTES, digest, NULL);
    read_index(bytes, has_short_ids ? INDEX_SHA1_BYTES : INDEX_SHA256_BYTES, digest, paths);
}
