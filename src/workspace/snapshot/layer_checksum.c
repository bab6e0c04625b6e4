#include "workspace/snapshot/layer_checksum.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"
#include "os/tree_capture.h"
#include "workspace/snapshot/layer_stack.h"

#include <fcntl.h>
#include <sodium/crypto_generichash.h>
#include <string.h>

enum { BLOCK_BYTES = 4096, PIECE_BYTES = 16 * BLOCK_BYTES, HASH_BYTES = (LAYER_CHECKSUM_SIZE - 1) / 2 };

struct summing {
    crypto_generichash_state hash;
    bool flushes;
    json_t *linked; /* the hashes of files that have several names, so that each is read once */
    unsigned char piece[PIECE_BYTES];
};

static void add_number(crypto_generichash_state *hash, uint64_t number)
{
    unsigned char bytes[sizeof(number)];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (unsigned char)(number >> (8 * i));
    crypto_generichash_update(hash, bytes, sizeof(bytes));
}

static void add_text(crypto_generichash_state *hash, const char *text)
{
    crypto_generichash_update(hash, (const unsigned char *)text, strlen(text) + 1);
}

static void finish(crypto_generichash_state *hash, char out[LAYER_CHECKSUM_SIZE])
{
    unsigned char bytes[HASH_BYTES];
    crypto_generichash_final(hash, bytes, sizeof(bytes));
    text_hex(bytes, sizeof(bytes), out);
}

/* A block of zeros counts as a hole does, which is not at all. */
static void add_blocks(crypto_generichash_state *hash, const unsigned char *piece, size_t size, off_t offset)
{
    static const unsigned char zeros[BLOCK_BYTES];
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        size_t length = size - at < BLOCK_BYTES ? size - at : BLOCK_BYTES;
        if (memcmp(piece + at, zeros, length) == 0)
            continue;
        add_number(hash, (uint64_t)offset + at);
        crypto_generichash_update(hash, piece + at, length);
    }
}

static int hash_contents(struct summing *summing, int fd, off_t size, char out[LAYER_CHECKSUM_SIZE])
{
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, HASH_BYTES);
    add_number(&hash, (uint64_t)size);
    for (off_t offset = 0; offset < size; offset += PIECE_BYTES) {
        if (size > PIECE_BYTES && (offset = tree_capture_next_data(fd, offset)) < 0) {
            if (errno == ENXIO)
                break;
            return -1;
        }
        offset -= offset % BLOCK_BYTES;
        ssize_t got = pread(fd, summing->piece, PIECE_BYTES, offset);
        if (got < 0)
            return -1;
        add_blocks(&hash, summing->piece, (size_t)got, offset);
    }
    finish(&hash, out);
    return summing->flushes ? fsync(fd) : 0;
}

static int add_file(struct summing *summing, int dir, const char *name, const struct stat *status)
{
    char digits[DECIMAL_SIZE];
    char contents[LAYER_CHECKSUM_SIZE] = "";
    const char *key = text_decimal(status->st_ino, digits);
    const char *known = status->st_nlink > 1 ? json_member_text(summing->linked, key) : NULL;
    if (!known && (status->st_size || summing->flushes)) {
        AUTO_CLOSE int fd = tree_capture_open(dir, name);
        if (fd < 0 || hash_contents(summing, fd, status->st_size, contents) < 0)
            return -1;
    }
    if (!known && status->st_nlink > 1)
        json_object_set_new(summing->linked, key, json_string(contents));
    add_text(&summing->hash, !status->st_size ? "" : known ? known : contents);
    return 0;
}

static int add_folder(struct summing *summing, int dir, const char *name, unsigned depth);

static int add_entry(struct summing *summing, int dir, const char *name, unsigned depth)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    add_text(&summing->hash, name);
    add_number(&summing->hash, status.st_mode);
    if (S_ISDIR(status.st_mode))
        return add_folder(summing, dir, name, depth + 1);
    if (S_ISREG(status.st_mode))
        return add_file(summing, dir, name, &status);
    if (!S_ISLNK(status.st_mode))
        return 0;
    if (read_link(dir, name, (char *)summing->piece) < 0)
        return -1;
    add_text(&summing->hash, (char *)summing->piece);
    return 0;
}

static int add_folder(struct summing *summing, int dir, const char *name, unsigned depth)
{
    AUTO(layer_stack_close) struct layer_stack folder = { 0 };
    AUTO(stack_listing_free) struct stack_listing listing = { 0 };
    errno = ELOOP;
    int fd = depth > LAYER_MAX_DEPTH + 1 ? -1 : layer_stack_add(&folder, open_folder(dir, name));
    if (fd < 0 || layer_stack_list(&folder, &listing) < 0)
        return -1;
    add_number(&summing->hash, tree_capture_is_opaque(fd));
    add_number(&summing->hash, listing.count);
    for (size_t i = 0; i < listing.count; i++)
        if (add_entry(summing, fd, listing.entries[i].name, depth) < 0)
            return -1;
    return summing->flushes ? fsync(fd) : 0;
}

int layer_checksum(int tree, bool flushes, char out[LAYER_CHECKSUM_SIZE])
{
    AUTO_JSON json_t *linked = json_object();
    struct summing summing = { .flushes = flushes, .linked = linked };
    crypto_generichash_init(&summing.hash, NULL, 0, HASH_BYTES);
    if (add_folder(&summing, tree, ".", 0) < 0)
        return -1;
    finish(&summing.hash, out);
    return 0;
}
