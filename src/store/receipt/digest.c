#include "store/receipt/digest.h"

#include "base/text.h"

#include <errno.h>
#include <unistd.h>

enum { CHUNK_BYTES = 32 * 1024 };

void digest_begin(struct digest *digest)
{
    crypto_hash_sha256_init(&digest->state);
    digest->bytes = 0;
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    if (size)
        crypto_hash_sha256_update(&digest->state, bytes, size);
    digest->bytes += size;
}

int digest_add_file(struct digest *digest, int fd)
{
    char chunk[CHUNK_BYTES];
    for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) != 0;) {
        if (got < 0 && errno != EINTR)
            return -1;
        if (got > 0)
            digest_add(digest, chunk, (size_t)got);
    }
    return 0;
}

void digest_text(const struct digest *digest, char out[DIGEST_TEXT_SIZE])
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state copy = digest->state;
    crypto_hash_sha256_final(&copy, hash);
    text_hex(hash, sizeof(hash), out);
}

json_t *digest_json(const struct digest *digest)
{
    char text[DIGEST_TEXT_SIZE];
    digest_text(digest, text);
    return json_pack("{sssI}", "sha256", text, "bytes", (json_int_t)digest->bytes);
}

static struct digest digest_of(const void *bytes, size_t size)
{
    struct digest digest;
    digest_begin(&digest);
    digest_add(&digest, bytes, size);
    return digest;
}

void digest_text_of(const void *bytes, size_t size, char out[DIGEST_TEXT_SIZE])
{
    struct digest digest = digest_of(bytes, size);
    digest_text(&digest, out);
}

json_t *digest_json_of(const void *bytes, size_t size)
{
    struct digest digest = digest_of(bytes, size);
    return digest_json(&digest);
}
