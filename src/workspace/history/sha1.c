/* As FIPS 180-4 defines it, in section 6.1. */
#include "workspace/history/sha1.h"

#include "base/buffer.h"

#include <string.h>

enum { ROUNDS = 80, LENGTH_BYTES = 8 };

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t mix(size_t round, uint32_t b, uint32_t c, uint32_t d)
{
    if (round < 20)
        return ((b & c) | (~b & d)) + 0x5a827999;
    if (round < 40)
        return (b ^ c ^ d) + 0x6ed9eba1;
    if (round < 60)
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    return (b ^ c ^ d) + 0xca62c1d6;
}

static void add_block(struct sha1 *hash)
{
    uint32_t words[ROUNDS];
    struct cursor block = cursor_over(hash->block, sizeof(hash->block));
    uint32_t a = hash->state[0];
    uint32_t b = hash->state[1];
    uint32_t c = hash->state[2];
    uint32_t d = hash->state[3];
    uint32_t e = hash->state[4];
    for (size_t i = 0; i < ROUNDS; i++) {
        words[i] = i < 16 ? cursor_u32(&block) : rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        uint32_t next = rotate(a, 5) + mix(i, b, c, d) + e + words[i];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = next;
    }
    hash->state[0] += a;
    hash->state[1] += b;
    hash->state[2] += c;
    hash->state[3] += d;
    hash->state[4] += e;
}

void sha1_begin(struct sha1 *hash)
{
    *hash = (struct sha1){ .state = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0 } };
}

void sha1_add(struct sha1 *hash, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t filled = hash->total_bytes % SHA1_BLOCK_BYTES;
        size_t piece = size - done < SHA1_BLOCK_BYTES - filled ? size - done : SHA1_BLOCK_BYTES - filled;
        memcpy(hash->block + filled, (const uint8_t *)bytes + done, piece);
        hash->total_bytes += piece;
        done += piece;
        if (filled + piece == SHA1_BLOCK_BYTES)
            add_block(hash);
    }
}

void sha1_end(struct sha1 *hash, uint8_t out[SHA1_BYTES])
{
    static const uint8_t padding[SHA1_BLOCK_BYTES] = { 0x80 };
    uint8_t length[LENGTH_BYTES];
    for (size_t i = 0; i < LENGTH_BYTES; i++)
        length[i] = (uint8_t)(hash->total_bytes * 8 >> (56 - 8 * i));
    sha1_add(hash, padding, SHA1_BLOCK_BYTES - (hash->total_bytes + LENGTH_BYTES) % SHA1_BLOCK_BYTES);
    sha1_add(hash, length, sizeof(length));
    for (size_t i = 0; i < SHA1_BYTES; i++)
        out[i] = (uint8_t)(hash->state[i / 4] >> (24 - 8 * (i % 4)));
}
