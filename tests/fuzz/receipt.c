/* u8 which parser | a receipt, a statement or a key. The trusted key signs only the statements that come here, so no
 * receipt from the input may verify. */
#include "fuzz.h"

#include "base/text.h"
#include "store/receipt/envelope.h"
#include "store/receipt/statement.h"
#include "store/receipt/verify.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>

static uint8_t public_key[KEY_BYTES], secret_key[crypto_sign_SECRETKEYBYTES];

static void read_receipt(struct cursor input)
{
    cordon_error error;
    REQUIRE(!receipt_verify(input, public_key, &error));
    fuzz_check_error(&error);
}

static void add_base64(struct buffer *out, const void *bytes, size_t size)
{
    size_t capacity = sodium_base64_encoded_len(size, sodium_base64_VARIANT_URLSAFE);
    sodium_bin2base64(buffer_reserve(out, capacity), capacity, bytes, size, sodium_base64_VARIANT_URLSAFE);
    buffer_commit(out, capacity - 1);
}

static void seal(const struct buffer *payload, struct buffer *receipt)
{
    AUTO(buffer_free) struct buffer message = { 0 };
    uint8_t signature[SIGNATURE_BYTES];
    buffer_add_format(&message, "DSSEv1 %zu " ENVELOPE_PAYLOAD_TYPE " %zu ", strlen(ENVELOPE_PAYLOAD_TYPE),
                      payload->size);
    buffer_add(&message, payload->data, payload->size);
    crypto_sign_detached(signature, NULL, (const uint8_t *)message.data, message.size, secret_key);
    buffer_add_text(receipt, "{\"payloadType\":\"" ENVELOPE_PAYLOAD_TYPE "\",\"payload\":\"");
    add_base64(receipt, payload->data, payload->size);
    buffer_add_text(receipt, "\",\"signatures\":[{\"sig\":\"");
    add_base64(receipt, signature, sizeof(signature));
    buffer_add_text(receipt, "\"}]}");
}

static void read_statement(struct cursor input)
{
    AUTO(buffer_free) struct buffer payload = { 0 };
    AUTO(buffer_free) struct buffer receipt = { 0 };
    buffer_add(&payload, input.at, input.left);
    statement_matches_id(&payload);
    AUTO_JSON json_t *statement = statement_parse(input, NULL);
    if (!statement)
        return;
    seal(&payload, &receipt);
    AUTO_FREE char *verified = receipt_verify(cursor_over(receipt.data, receipt.size), public_key, NULL);
    REQUIRE(text_equal(verified, payload.data));
    AUTO_CLOSE int empty = open("/dev/null", O_RDONLY | O_CLOEXEC);
    cordon_error error;
    if (receipt_check_stream(statement, "stdout", empty, &error) < 0)
        fuzz_check_error(&error);
}

static void read_key(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    for (enum pem_kind kind = PEM_PUBLIC; kind <= PEM_PRIVATE; kind++) {
        uint8_t key[KEY_BYTES];
        uint8_t again[KEY_BYTES];
        char written[PEM_TEXT_SIZE];
        if (pem_decode(kind, text, key, NULL) < 0)
            continue;
        pem_encode(kind, key, written);
        REQUIRE(pem_decode(kind, written, again, NULL) == 0 && memcmp(key, again, sizeof(key)) == 0);
    }
}

void fuzz_receipt(struct cursor input)
{
    static void (*const parsers[])(struct cursor) = { read_receipt, read_statement, read_key };
    static bool has_key;
    if (!has_key)
        REQUIRE(sodium_init() >= 0 && crypto_sign_seed_keypair(public_key, secret_key, (uint8_t[32]){ 1 }) == 0);
    has_key = true;
    size_t index = cursor_u8(&input) % COUNT_OF(parsers);
    parsers[index](input);
}
