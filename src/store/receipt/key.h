/* The signing key, a file in the state folder. It is in memory only during one of these calls, and never in a child:
 * fork() in another thread waits for the call to end. */
#pragma once

#include "store/receipt/pem.h"

#define KEY_FILE_NAME "receipt-key.pem"

/* Makes the key if there is none, and checks that it is the user's alone, without reading it. */
int key_prepare(cordon_error *error);
/* CORDON_ERROR_NOT_FOUND where there is no key yet. */
int key_public(uint8_t public_key[KEY_BYTES], cordon_error *error);
int key_sign(const void *message, size_t size, uint8_t signature[SIGNATURE_BYTES], uint8_t public_key[KEY_BYTES],
             cordon_error *error);

/* Optional: does the part of a first signature that needs no key, at a time when the caller would only wait. */
void key_warm_up(void);
