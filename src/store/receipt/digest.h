/* SHA-256 of a stream, in constant memory. */
#pragma once

#include "base/json.h"

#include <sodium/crypto_hash_sha256.h>

enum { DIGEST_TEXT_SIZE = 2 * crypto_hash_sha256_BYTES + 1 };

struct digest {
    crypto_hash_sha256_state state;
    uint64_t bytes;
};

void digest_begin(struct digest *digest);
void digest_add(struct digest *digest, const void *bytes, size_t size);
/* Adds all that is left in `fd`. -1 with errno. */
int digest_add_file(struct digest *digest, int fd);
/* Of what has been added so far, in hexadecimal. */
void digest_text(const struct digest *digest, char out[DIGEST_TEXT_SIZE]);
/* The same as {sha256, bytes}. */
json_t *digest_json(const struct digest *digest);

/* The same two for bytes that are all at hand. */
void digest_text_of(const void *bytes, size_t size, char out[DIGEST_TEXT_SIZE]);
json_t *digest_json_of(const void *bytes, size_t size);
