#include "store/receipt/envelope.h"

#include "base/scope.h"
#include "base/text.h"
#include "store/receipt/key.h"

#include <sodium/core.h>
#include <sodium/crypto_sign.h>
#include <sodium/utils.h>
#include <string.h>

/* DSSE's pre-authentication encoding, which is what is signed. */
static void add_signed_form(struct buffer *out, const char *payload, size_t size)
{
    buffer_add_format(out, "DSSEv1 %zu %s %zu ", strlen(ENVELOPE_PAYLOAD_TYPE), ENVELOPE_PAYLOAD_TYPE, size);
    buffer_add(out, payload, size);
}

static void add_base64(struct buffer *out, const void *bytes, size_t size)
{
    size_t capacity = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    char *room = buffer_reserve(out, capacity);
    if (!room)
        return;
    sodium_bin2base64(room, capacity, bytes, size, sodium_base64_VARIANT_ORIGINAL);
    buffer_commit(out, capacity - 1);
}

char *envelope_sign(const char *payload, cordon_error *error)
{
    AUTO(buffer_free) struct buffer message = { 0 };
    AUTO(buffer_free) struct buffer out = { 0 };
    uint8_t signature[SIGNATURE_BYTES];
    uint8_t public_key[KEY_BYTES];
    char key_id[DIGEST_TEXT_SIZE];
    size_t size = strlen(payload);
    add_signed_form(&message, payload, size);
    if (key_sign(message.data, message.size, signature, public_key, error) < 0)
        return NULL;
    pem_key_id(public_key, key_id);
    buffer_add_text(&out, "{\"payloadType\":\"" ENVELOPE_PAYLOAD_TYPE "\",\"payload\":\"");
    add_base64(&out, payload, size);
    buffer_add_format(&out, "\",\"signatures\":[{\"keyid\":\"%s\",\"sig\":\"", key_id);
    add_base64(&out, signature, sizeof(signature));
    buffer_add_text(&out, "\"}]}");
    if (message.failed || out.failed)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    else if (out.size > ENVELOPE_MAX_BYTES)
        error_set(error, CORDON_ERROR_LIMIT, "the receipt would be larger than %d MiB", ENVELOPE_MAX_BYTES >> 20);
    else
        return buffer_take(&out);
    return NULL;
}

/* DSSE allows either alphabet. libsodium 1.0.18 takes any byte above 127 for the last digit, so those are kept from it.
 */
static bool read_base64(const char *text, struct buffer *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_=";
    size_t length = strlen(text);
    size_t size = 0;
    int variant = strpbrk(text, "-_") ? sodium_base64_VARIANT_URLSAFE : sodium_base64_VARIANT_ORIGINAL;
    char *room = buffer_reserve(out, length + 1);
    if (!room || strspn(text, digits) != length ||
        sodium_base642bin((unsigned char *)room, length + 1, text, length, NULL, &size, NULL, variant) != 0)
        return false;
    buffer_commit(out, size);
    return true;
}

static json_t *parse(struct cursor text, cordon_error *error)
{
    if (text.left > ENVELOPE_MAX_BYTES) {
        error_set(error, CORDON_ERROR_LIMIT, "the receipt is larger than %d MiB", ENVELOPE_MAX_BYTES >> 20);
        return NULL;
    }
    if (text.left >= 3 && memcmp(text.at, "\xef\xbb\xbf", 3) == 0)
        cursor_bytes(&text, 3);
    json_error_t cause;
    json_t *envelope = json_loadb(text.left ? (const char *)text.at : "", text.left, JSON_REJECT_DUPLICATES, &cause);
    if (!envelope && json_error_code(&cause) == json_error_premature_end_of_input)
        error_set(error, CORDON_ERROR_INVALID, "the receipt is cut short: it ends after %zu bytes", text.left);
    else if (!envelope)
        error_set(error, CORDON_ERROR_INVALID, "the receipt is not JSON: %s, at byte %d", cause.text, cause.position);
    return envelope;
}

static int check_signature(const json_t *entry, const struct buffer *message, const uint8_t trusted_key[KEY_BYTES])
{
    AUTO(buffer_free) struct buffer signature = { 0 };
    char trusted_id[DIGEST_TEXT_SIZE];
    pem_key_id(trusted_key, trusted_id);
    const char *named_id = json_member_text(entry, "keyid");
    const char *text = json_member_text(entry, "sig");
    bool other = named_id && named_id[0] && !text_equal(named_id, trusted_id);
    if (text && read_base64(text, &signature) && signature.size == SIGNATURE_BYTES &&
        crypto_sign_verify_detached((const unsigned char *)signature.data, (const unsigned char *)message->data,
                                    message->size, trusted_key) == 0)
        return other ? SIGNATURE_WRONG_KEY_ID : SIGNATURE_GOOD;
    return other ? SIGNATURE_OTHER_KEY : SIGNATURE_BAD;
}

static int check_signatures(const json_t *signatures, const struct buffer *payload,
                            const uint8_t trusted_key[KEY_BYTES], cordon_error *error)
{
    AUTO(buffer_free) struct buffer message = { 0 };
    add_signed_form(&message, payload->data, payload->size);
    if (message.failed || sodium_init() < 0)
        return fail_memory(error);
    bool seen[SIGNATURE_GOOD + 1] = { false };
    for (size_t i = 0; i < json_array_size(signatures); i++)
        seen[check_signature(json_array_get(signatures, i), &message, trusted_key)] = true;
    if (seen[SIGNATURE_GOOD] || seen[SIGNATURE_WRONG_KEY_ID])
        return seen[SIGNATURE_GOOD] ? SIGNATURE_GOOD : SIGNATURE_WRONG_KEY_ID;
    return seen[SIGNATURE_BAD] ? SIGNATURE_BAD : SIGNATURE_OTHER_KEY;
}

int envelope_open(struct cursor text, const uint8_t trusted_key[KEY_BYTES], struct buffer *payload, cordon_error *error)
{
    AUTO_JSON json_t *envelope = parse(text, error);
    if (!envelope)
        return text.left > ENVELOPE_MAX_BYTES ? -CORDON_ERROR_LIMIT : -CORDON_ERROR_INVALID;
    const char *type = json_member_text(envelope, "payloadType");
    const char *encoded = json_member_text(envelope, "payload");
    const json_t *signatures = json_object_get(envelope, "signatures");
    if (!type || !encoded || !json_is_array(signatures))
        return fail(error, CORDON_ERROR_INVALID, "it is not a receipt: one has payloadType, payload and signatures");
    if (!text_equal(type, ENVELOPE_PAYLOAD_TYPE))
        return fail(error, CORDON_ERROR_INVALID, "the payload's type is '%.80s', not " ENVELOPE_PAYLOAD_TYPE, type);
    if (json_array_size(signatures) == 0)
        return fail(error, CORDON_ERROR_INVALID, "the receipt is not signed");
    if (json_array_size(signatures) > ENVELOPE_MAX_SIGNATURES)
        return fail(error, CORDON_ERROR_LIMIT, "the receipt has more than %d signatures", ENVELOPE_MAX_SIGNATURES);
    if (!read_base64(encoded, payload))
        return fail(error, CORDON_ERROR_INVALID, "the payload was changed: it is not valid base64");
    return check_signatures(signatures, payload, trusted_key, error);
}
