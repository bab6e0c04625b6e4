#include "network/secrets/authority.h"

#include "base/scope.h"
#include "base/text.h"

#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <sodium.h>
#include <string.h>

enum { SCALAR_BYTES = 32, KEY_ID_BYTES = 20, PEM_LINE_BYTES = 48 };

enum tag {
    TAG_INTEGER = 0x02,
    TAG_BITS = 0x03,
    TAG_OCTETS = 0x04,
    TAG_UTF8 = 0x0c,
    TAG_SEQUENCE = 0x30,
    TAG_SET = 0x31,
    TAG_DNS_NAME = 0x82,
    TAG_IP_ADDRESS = 0x87,
    TAG_PERMITTED = 0xa0,
    TAG_EXCLUDED = 0xa1,
    TAG_EXTENSIONS = 0xa3,
};

/* Whole DER values. */
#define VERSION_3 "\xa0\x03\x02\x01\x02"
#define ECDSA_WITH_SHA256 "\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02"
#define CURVE_P256 "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"
#define KEY_ON_P256 "\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01" CURVE_P256
#define COMMON_NAME "\x06\x03\x55\x04\x03"
#define CRITICAL "\x01\x01\xff"
#define SUBJECT_KEY_ID "\x06\x03\x55\x1d\x0e"
#define NAME_CONSTRAINTS "\x06\x03\x55\x1d\x1e"
#define SIGNS_ONLY_CERTIFICATES "\x30\x0e\x06\x03\x55\x1d\x0f" CRITICAL "\x04\x04\x03\x02\x02\x04"
#define IS_THE_LAST_AUTHORITY "\x30\x12\x06\x03\x55\x1d\x13" CRITICAL "\x04\x08\x30\x06\x01\x01\xff\x02\x01\x00"
/* It ends with its sandbox, whose clock may be wrong. */
#define ALWAYS_VALID                                                                                                   \
    "\x30\x20\x17\x0d"                                                                                                 \
    "700102000000Z"                                                                                                    \
    "\x18\x0f"                                                                                                         \
    "99991231235959Z"

#define PUT(out, literal) buffer_add(out, literal, sizeof(literal) - 1)

/* Makes all from `start` on the contents of one value. */
static void wrap(struct buffer *out, size_t start, enum tag tag)
{
    size_t size = out->size - start;
    size_t length_bytes = size < 0x80 ? 0 : size < 0x100 ? 1 : 2;
    const uint8_t header[] = { tag, length_bytes ? 0x80 | length_bytes : size, length_bytes == 2 ? size >> 8 : size,
                               size };
    size_t header_bytes = 2 + length_bytes;
    if (!buffer_reserve(out, header_bytes))
        return;
    memmove(out->data + start + header_bytes, out->data + start, size);
    memcpy(out->data + start, header, header_bytes);
    buffer_commit(out, header_bytes);
}

static void put_value(struct buffer *out, enum tag tag, const void *bytes, size_t size)
{
    size_t start = out->size;
    buffer_add(out, bytes, size);
    wrap(out, start, tag);
}

static void put_number(struct buffer *out, const mpz_t number, size_t size)
{
    uint8_t *room = (uint8_t *)buffer_reserve(out, size);
    if (room) {
        nettle_mpz_get_str_256(size, room, number);
        buffer_commit(out, size);
    }
}

static void put_integer(struct buffer *out, const mpz_t number)
{
    size_t start = out->size;
    put_number(out, number, nettle_mpz_sizeinbase_256_s(number));
    wrap(out, start, TAG_INTEGER);
}

static void put_name(struct buffer *out, const char *name)
{
    size_t start = out->size;
    PUT(out, COMMON_NAME);
    put_value(out, TAG_UTF8, name, strlen(name));
    wrap(out, start, TAG_SEQUENCE);
    wrap(out, start, TAG_SET);
    wrap(out, start, TAG_SEQUENCE);
}

static void put_public_key(struct buffer *out, const struct ecc_point *point)
{
    mpz_t x;
    mpz_t y;
    size_t start = out->size;
    PUT(out, KEY_ON_P256);
    size_t bits = out->size;
    mpz_inits(x, y, NULL);
    ecc_point_get(point, x, y);
    PUT(out, "\x00\x04"); /* no spare bits, and both coordinates */
    put_number(out, x, SCALAR_BYTES);
    put_number(out, y, SCALAR_BYTES);
    mpz_clears(x, y, NULL);
    wrap(out, bits, TAG_BITS);
    wrap(out, start, TAG_SEQUENCE);
}

static void put_private_key(struct buffer *out, const struct ecc_scalar *key)
{
    mpz_t number;
    PUT(out, "\x02\x01\x01\x04\x20"); /* version 1, and the head of the scalar */
    mpz_init(number);
    ecc_scalar_get(key, number);
    put_number(out, number, SCALAR_BYTES);
    mpz_clear(number);
    PUT(out, "\xa0\x0a" CURVE_P256);
    wrap(out, 0, TAG_SEQUENCE);
}

static void put_subtree(struct buffer *out, enum tag tag, const void *bytes, size_t size)
{
    size_t start = out->size;
    put_value(out, tag, bytes, size);
    wrap(out, start, TAG_SEQUENCE);
}

static void put_address_subtree(struct buffer *out, const struct address *address)
{
    uint8_t with_mask[2 * sizeof(address->bytes)];
    size_t offset = address_is_ipv4(address) ? ADDRESS_IPV4_OFFSET : 0;
    size_t size = sizeof(address->bytes) - offset;
    memset(with_mask, 0xff, sizeof(with_mask));
    memcpy(with_mask, address->bytes + offset, size);
    put_subtree(out, TAG_IP_ADDRESS, with_mask, 2 * size);
}

/* A kind of name that is not listed would be unlimited. */
static void put_name_constraints(struct buffer *out, const struct secret_list *secrets)
{
    static const uint8_t everything[2 * sizeof(struct address)];
    size_t start = out->size;
    size_t addresses = 0;
    size_t count = secrets->count + secrets->header_count;
    for (size_t i = 0; i < count; i++) {
        const struct host_pattern *host =
            i < secrets->count ? &secrets->items[i].host : &secrets->headers[i - secrets->count].host;
        addresses += host->kind == HOST_RANGE;
        if (host->kind == HOST_RANGE)
            put_address_subtree(out, &host->range.first);
        else
            put_subtree(out, TAG_DNS_NAME, host->name, strlen(host->name));
    }
    if (addresses == count)
        put_subtree(out, TAG_DNS_NAME, "invalid", strlen("invalid"));
    wrap(out, start, TAG_PERMITTED);
    size_t excluded = out->size;
    if (!addresses) {
        put_subtree(out, TAG_IP_ADDRESS, everything, 2 * sizeof(struct in_addr));
        put_subtree(out, TAG_IP_ADDRESS, everything, sizeof(everything));
        wrap(out, excluded, TAG_EXCLUDED);
    }
    wrap(out, start, TAG_SEQUENCE);
}

static void put_extensions(struct buffer *out, const struct secret_list *secrets, const uint8_t id[KEY_ID_BYTES])
{
    size_t all = out->size;
    PUT(out, IS_THE_LAST_AUTHORITY SIGNS_ONLY_CERTIFICATES);

    size_t extension = out->size;
    PUT(out, SUBJECT_KEY_ID);
    size_t value = out->size;
    put_value(out, TAG_OCTETS, id, KEY_ID_BYTES);
    wrap(out, value, TAG_OCTETS);
    wrap(out, extension, TAG_SEQUENCE);

    extension = out->size;
    PUT(out, NAME_CONSTRAINTS CRITICAL);
    value = out->size;
    put_name_constraints(out, secrets);
    wrap(out, value, TAG_OCTETS);
    wrap(out, extension, TAG_SEQUENCE);

    wrap(out, all, TAG_SEQUENCE);
    wrap(out, all, TAG_EXTENSIONS);
}

static void put_signed_part(struct buffer *out, const struct secret_list *secrets, const struct ecc_point *point)
{
    enum { NAMED_BYTES = 8 };
    uint8_t id[KEY_ID_BYTES];
    char name[] = "Cordon sandbox 0123456789abcdef";
    randombytes_buf(id, sizeof(id));
    text_hex(id, NAMED_BYTES, strchr(name, '0'));
    PUT(out, VERSION_3 "\x02\x01\x01" ECDSA_WITH_SHA256); /* with the serial number 1 */
    put_name(out, name);
    PUT(out, ALWAYS_VALID);
    put_name(out, name);
    put_public_key(out, point);
    put_extensions(out, secrets, id);
    wrap(out, 0, TAG_SEQUENCE);
}

static void fill_randomly(void *context, size_t size, uint8_t *out)
{
    (void)context;
    randombytes_buf(out, size);
}

static void sign(struct buffer *out, const struct ecc_scalar *key)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    struct dsa_signature signature;
    crypto_hash_sha256(digest, (unsigned char *)out->data, out->size);
    dsa_signature_init(&signature);
    ecdsa_sign(key, NULL, fill_randomly, sizeof(digest), digest, &signature);
    PUT(out, ECDSA_WITH_SHA256);
    size_t bits = out->size;
    buffer_put_u8(out, 0);
    put_integer(out, signature.r);
    put_integer(out, signature.s);
    dsa_signature_clear(&signature);
    if (out->failed)
        return;
    wrap(out, bits + 1, TAG_SEQUENCE);
    wrap(out, bits, TAG_BITS);
    wrap(out, 0, TAG_SEQUENCE);
}

int authority_make(struct authority *authority, const struct secret_list *secrets, cordon_error *error)
{
    struct ecc_point point;
    struct ecc_scalar key;
    *authority = (struct authority){ 0 };
    ecc_point_init(&point, nettle_get_secp_256r1());
    ecc_scalar_init(&key, nettle_get_secp_256r1());
    ecdsa_generate_keypair(&point, &key, NULL, fill_randomly);
    put_private_key(&authority->key, &key);
    put_signed_part(&authority->certificate, secrets, &point);
    sign(&authority->certificate, &key);
    ecc_point_clear(&point);
    ecc_scalar_clear(&key);
    return authority->key.failed || authority->certificate.failed ? fail_memory(error) : 0;
}

void authority_put_pem(const struct authority *authority, struct buffer *out)
{
    char line[sodium_base64_ENCODED_LEN(PEM_LINE_BYTES, sodium_base64_VARIANT_ORIGINAL)];
    struct cursor rest = cursor_over(authority->certificate.data, authority->certificate.size);
    buffer_add_text(out, "-----BEGIN CERTIFICATE-----\n");
    while (rest.left) {
        size_t size = rest.left < PEM_LINE_BYTES ? rest.left : PEM_LINE_BYTES;
        sodium_bin2base64(line, sizeof(line), cursor_bytes(&rest, size), size, sodium_base64_VARIANT_ORIGINAL);
        buffer_add_format(out, "%s\n", line);
    }
    buffer_add_text(out, "-----END CERTIFICATE-----\n");
}

void authority_free(struct authority *authority)
{
    if (authority->key.size)
        sodium_memzero(authority->key.data, authority->key.size);
    buffer_free(&authority->key);
    buffer_free(&authority->certificate);
}
