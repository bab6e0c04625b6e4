/* SHA-1, by which most repositories name their objects, and which libsodium lacks. It does not detect collisions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SHA1_BYTES = 20, SHA1_BLOCK_BYTES = 64 };

struct sha1 {
    uint32_t state[5];
    uint64_t total_bytes;
    uint8_t block[SHA1_BLOCK_BYTES];
};

void sha1_begin(struct sha1 *hash);
void sha1_add(struct sha1 *hash, const void *bytes, size_t size);
void sha1_end(struct sha1 *hash, uint8_t out[SHA1_BYTES]);
