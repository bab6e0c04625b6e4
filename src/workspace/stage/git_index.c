#include "workspace/stage/git_index.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <limits.h>
#include <sodium.h>
#include <string.h>

enum {
    INDEX_MAX_BYTES = 256 << 20,
    SHA1_BYTES = 20,
    CACHED_BEFORE_MODE_BYTES = 24, /* two times, the device and the inode */
    CACHED_AFTER_MODE_BYTES = 12,  /* the owner, the group and the size */
    FLAG_EXTENDED = 0x4000,
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    ENTRY_ALIGNMENT = 8,
};

/* What a pass over an index gathers. */
struct reading {
    uint32_t version;
    size_t id_bytes;
    crypto_hash_sha256_state hash;
    struct strings *paths; /* or NULL */
    char path[PATH_MAX];
};

/* Version 4 gives how much of the previous path to cut off, and then what follows. */
static size_t read_kept_length(struct cursor *index, const struct reading *reading)
{
    size_t cut = 0;
    uint8_t byte = cursor_u8(index);
    for (; byte & VARINT_MORE; byte = cursor_u8(index))
        cut = (cut + (byte & ~VARINT_MORE) + 1) << VARINT_BITS;
    cut += byte;
    size_t length = strlen(reading->path);
    return cut < length ? length - cut : 0;
}

static void read_entry(struct cursor *index, struct reading *reading)
{
    size_t left_at_start = index->left;
    cursor_bytes(index, CACHED_BEFORE_MODE_BYTES);
    const uint8_t *mode = cursor_bytes(index, sizeof(uint32_t));
    cursor_bytes(index, CACHED_AFTER_MODE_BYTES);
    const uint8_t *listed = cursor_bytes(index, reading->id_bytes);
    if (cursor_u16(index) & FLAG_EXTENDED)
        cursor_u16(index);
    size_t kept = reading->version == 4 ? read_kept_length(index, reading) : 0;
    const char *rest = cursor_string(index);
    if (index->failed)
        return;
    if (reading->paths && text_print(reading->path + kept, sizeof(reading->path) - kept, "%s", rest))
        strings_add(reading->paths, reading->path);
    crypto_hash_sha256_update(&reading->hash, mode, sizeof(uint32_t));
    crypto_hash_sha256_update(&reading->hash, listed, (size_t)(index->at - listed));
    if (reading->version < 4)
        cursor_bytes(index, (index->left - left_at_start) % ENTRY_ALIGNMENT);
}

static bool read_index(struct cursor index, size_t id_bytes, uint8_t out[SHA256_BYTES], struct strings *paths)
{
    const void *signature = cursor_bytes(&index, 4);
    struct reading reading = { .version = cursor_u32(&index), .id_bytes = id_bytes, .paths = paths };
    if (index.failed || memcmp(signature, "DIRC", 4) != 0 || reading.version < 2 || reading.version > 4)
        return false;
    crypto_hash_sha256_init(&reading.hash);
    for (uint32_t left = cursor_u32(&index); left > 0 && !index.failed; left--)
        read_entry(&index, &reading);
    while (index.left > id_bytes) {
        const char *extension = cursor_bytes(&index, 4);
        if (!extension || memcmp(extension, "link", 4) == 0) /* a split index lists the rest elsewhere */
            return false;
        cursor_bytes(&index, cursor_u32(&index));
    }
    crypto_hash_sha256_final(&reading.hash, out);
    return !index.failed && index.left == id_bytes;
}

/* The file does not say which hash names its objects, but it adds up for only one. */
bool git_index_digest(struct cursor index, uint8_t out[SHA256_BYTES])
{
    return read_index(index, SHA1_BYTES, out, NULL) || read_index(index, SHA256_BYTES, out, NULL);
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
    read_index(bytes, read_index(bytes, SHA1_BYTES, digest, NULL) ? SHA1_BYTES : SHA256_BYTES, digest, paths);
}
