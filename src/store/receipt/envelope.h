/* DSSE: a payload and its type under an Ed25519 signature. */
#pragma once

#include "base/buffer.h"
#include "store/receipt/pem.h"

#define ENVELOPE_PAYLOAD_TYPE "application/vnd.in-toto+json"

enum { ENVELOPE_MAX_BYTES = 32 << 20, ENVELOPE_MAX_SIGNATURES = 16 };

/* What the signatures of a well-formed envelope come to. */
enum signature_status {
    SIGNATURE_BAD,          /* none matches */
    SIGNATURE_OTHER_KEY,    /* none matches, and each names a key other than the trusted one */
    SIGNATURE_WRONG_KEY_ID, /* one matches, but names another key */
    SIGNATURE_GOOD,
};

/* Signs with the user's key. Returns JSON text on one line. */
char *envelope_sign(const char *payload, cordon_error *error);
/* Pure. Returns an enum signature_status, and appends the payload, which is to be trusted only after SIGNATURE_GOOD. */
int envelope_open(struct cursor text, const uint8_t trusted_key[KEY_BYTES], struct buffer *payload,
                  cordon_error *error);
