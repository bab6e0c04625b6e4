/* Ed25519 keys as RFC 8410 writes them, which is how OpenSSL reads them. Nothing here allocates, so that a private key
 * is never copied off its caller's stack. */
#pragma once

#include "store/receipt/digest.h"

enum { KEY_BYTES = 32, SIGNATURE_BYTES = 64, PEM_TEXT_SIZE = 128 };

enum pem_kind { PEM_PUBLIC, PEM_PRIVATE };

void pem_encode(enum pem_kind kind, const uint8_t key[KEY_BYTES], char out[PEM_TEXT_SIZE]);
/* Text around the key, and any line ending or indentation within it, is passed over. */
int pem_decode(enum pem_kind kind, const char *text, uint8_t key[KEY_BYTES], cordon_error *error);
/* The SHA-256 of a public key's DER form. */
void pem_key_id(const uint8_t public_key[KEY_BYTES], char out[DIGEST_TEXT_SIZE]);
