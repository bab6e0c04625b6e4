/* Verifying receipts. */
#include "store/receipt/verify.h"

#include "base/scope.h"
#include "store/receipt/key.h"
#include "store/receipt/statement.h"

#include <string.h>

char *cordon_public_key(cordon_error *error)
{
    uint8_t key[KEY_BYTES];
    char pem[PEM_TEXT_SIZE];
    if (key_prepare(error) < 0 || key_public(key, error) < 0)
        return NULL;
    pem_encode(PEM_PUBLIC, key, pem);
    char *copy = strdup(pem);
    if (!copy)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return copy;
}

char *cordon_receipt_verify(const void *receipt, size_t size, const char *public_key, cordon_error *error)
{
    uint8_t key[KEY_BYTES];
    if ((public_key ? pem_decode(PEM_PUBLIC, public_key, key, error) : key_public(key, error)) == 0)
        return receipt_verify(cursor_over(receipt, receipt ? size : 0), key, error);
    error_prefix(error, public_key ? "the trusted key cannot be used" : "no trusted key was given");
    return NULL;
}

int cordon_receipt_check(const char *statement, const char *stream, int fd, cordon_error *error)
{
    if (!statement || !stream)
        return fail(error, CORDON_ERROR_INVALID, "a statement and a stream's name are needed");
    AUTO_JSON json_t *parsed = statement_parse(cursor_over(statement, strlen(statement)), error);
    return parsed ? receipt_check_stream(parsed, stream, fd, error) : -CORDON_ERROR_INVALID;
}
