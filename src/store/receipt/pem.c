#include "store/receipt/pem.h"

#include <sodium/utils.h>
#include <stdio.h>
#include <string.h>

enum { PREFIX_MAX_BYTES = 16, DER_MAX_BYTES = PREFIX_MAX_BYTES + KEY_BYTES };

/* DER has one encoding for each value, so all that comes before the key itself is constant. */
static const struct form {
    const char *name, *begin, *end;
    size_t prefix_size;
    uint8_t prefix[PREFIX_MAX_BYTES];
} forms[] = {
    [PEM_PUBLIC] = { "public",
                     "-----BEGIN PUBLIC KEY-----",
                     "-----END PUBLIC KEY-----",
                     12,
                     { 0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00 } },
    [PEM_PRIVATE] = { "private",
                      "-----BEGIN PRIVATE KEY-----",
                      "-----END PRIVATE KEY-----",
                      16,
                      { 0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04,
                        0x20 } },
};

static size_t to_der(const struct form *form, const uint8_t key[KEY_BYTES], uint8_t der[DER_MAX_BYTES])
{
    memcpy(der, form->prefix, form->prefix_size);
    memcpy(der + form->prefix_size, key, KEY_BYTES);
    return form->prefix_size + KEY_BYTES;
}

void pem_encode(enum pem_kind kind, const uint8_t key[KEY_BYTES], char out[PEM_TEXT_SIZE])
{
    const struct form *form = &forms[kind];
    uint8_t der[DER_MAX_BYTES];
    char line[DER_MAX_BYTES / 3 * 4 + 1];
    sodium_bin2base64(line, sizeof(line), der, to_der(form, key, der), sodium_base64_VARIANT_ORIGINAL);
    (void)snprintf(out, PEM_TEXT_SIZE, "%s\n%s\n%s\n", form->begin, line, form->end);
    sodium_memzero(der, sizeof(der));
    sodium_memzero(line, sizeof(line));
}

static bool read_body(const struct form *form, const char *body, size_t length, uint8_t key[KEY_BYTES])
{
    uint8_t der[DER_MAX_BYTES];
    size_t size = 0;
    bool good = sodium_base642bin(der, sizeof(der), body, length, " \t\r\n", &size, NULL,
                                  sodium_base64_VARIANT_ORIGINAL) == 0 &&
                size == form->prefix_size + KEY_BYTES && memcmp(der, form->prefix, form->prefix_size) == 0;
    if (good)
        memcpy(key, der + form->prefix_size, KEY_BYTES);
    sodium_memzero(der, sizeof(der));
    return good;
}

int pem_decode(enum pem_kind kind, const char *text, uint8_t key[KEY_BYTES], cordon_error *error)
{
    const struct form *form = &forms[kind];
    const char *begin = strstr(text, form->begin);
    if (!begin && kind == PEM_PUBLIC && strstr(text, "PRIVATE KEY-----"))
        return fail(error, CORDON_ERROR_INVALID, "it is a private key: give the public half, from 'cordon key'");
    if (!begin)
        return fail(error, CORDON_ERROR_INVALID, "it has no line '%s'", form->begin);
    const char *body = begin + strlen(form->begin);
    const char *end = strstr(body, form->end);
    if (!end)
        return fail(error, CORDON_ERROR_INVALID, "it ends before the line '%s'", form->end);
    if (strstr(end, form->begin))
        return fail(error, CORDON_ERROR_INVALID, "it holds more than one key");
    if (!read_body(form, body, (size_t)(end - body), key))
        return fail(error, CORDON_ERROR_INVALID, "it is not an Ed25519 %s key", form->name);
    return 0;
}

void pem_key_id(const uint8_t public_key[KEY_BYTES], char out[DIGEST_TEXT_SIZE])
{
    uint8_t der[DER_MAX_BYTES];
    digest_text_of(der, to_der(&forms[PEM_PUBLIC], public_key, der), out);
}
