/* Checking a receipt, offline. Only the key that is passed in is ever trusted. */
#pragma once

#include "base/buffer.h"
#include "store/receipt/pem.h"

/* Pure. Returns the statement, exactly as it was signed. */
char *receipt_verify(struct cursor receipt, const uint8_t trusted_key[KEY_BYTES], cordon_error *error);
/* Compares what is left in `fd` with one of the statement's streams. */
int receipt_check_stream(const json_t *statement, const char *stream, int fd, cordon_error *error);
