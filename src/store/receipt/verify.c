#include "store/receipt/verify.h"

#include "base/scope.h"
#include "base/text.h"
#include "store/receipt/envelope.h"
#include "store/receipt/statement.h"

static void explain_status(int status, const struct buffer *payload, const uint8_t trusted_key[KEY_BYTES],
                           cordon_error *error)
{
    char key_id[DIGEST_TEXT_SIZE];
    pem_key_id(trusted_key, key_id);
    if (status == SIGNATURE_OTHER_KEY)
        error_set(error, CORDON_ERROR_INVALID, "wrong key: it names a signer other than the trusted key, %.16s",
                  key_id);
    else if (status == SIGNATURE_WRONG_KEY_ID)
        error_set(error, CORDON_ERROR_INVALID, "the signature's keyid was changed: it should be %s", key_id);
    else if (statement_matches_id(payload))
        error_set(error, CORDON_ERROR_INVALID, "the signature is not valid: it was changed or forged");
    else
        error_set(error, CORDON_ERROR_INVALID, "the payload was changed: it does not match its signature");
}

char *receipt_verify(struct cursor receipt, const uint8_t trusted_key[KEY_BYTES], cordon_error *error)
{
    AUTO(buffer_free) struct buffer payload = { 0 };
    int status = envelope_open(receipt, trusted_key, &payload, error);
    if (status < 0)
        return NULL;
    if (status == SIGNATURE_GOOD || status == SIGNATURE_WRONG_KEY_ID) {
        AUTO_JSON json_t *statement = statement_parse(cursor_over(payload.data, payload.size), error);
        if (!statement)
            return NULL;
    }
    if (status == SIGNATURE_GOOD)
        return buffer_take(&payload);
    explain_status(status, &payload, trusted_key, error);
    return NULL;
}

int receipt_check_stream(const json_t *statement, const char *stream, int fd, cordon_error *error)
{
    const json_t *record = json_object_get(json_object_get(json_object_get(statement, "predicate"), "streams"), stream);
    const char *recorded = json_member_text(record, "sha256");
    const char *part_of = json_member_text(record, "part_of");
    if (part_of)
        return fail(error, CORDON_ERROR_INVALID, "the receipt records %s only as a part of %.40s", stream, part_of);
    if (!recorded)
        return fail(error, CORDON_ERROR_INVALID, "the receipt records no stream '%s'", stream);
    struct digest digest;
    char found[DIGEST_TEXT_SIZE];
    digest_begin(&digest);
    if (digest_add_file(&digest, fd) < 0)
        return fail_errno(error, "read it");
    digest_text(&digest, found);
    if (text_equal(found, recorded))
        return 0;
    return fail(error, CORDON_ERROR_INVALID,
                "it is not the receipt's %s: that has %lld bytes with SHA-256 %.64s, and this has %llu with %s", stream,
                (long long)json_integer_value(json_object_get(record, "bytes")), recorded,
                (unsigned long long)digest.bytes, found);
}
