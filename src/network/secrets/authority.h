/* The certificate authority of one sandbox, which may vouch for its secrets' hosts and for no other. Its key is in no
 * file, but for a snapshot that keeps the processes which trust it.
 *
 * The sandbox must trust it before the command starts, and loading a TLS library would take longer than the launch. So
 * this one certificate is written out here, and signed with Nettle. */
#pragma once

#include "plan/secrets/secret_list.h"

/* Both in DER: an ECPrivateKey of RFC 5915 on the curve P-256, and an X.509 certificate. */
struct authority {
    struct buffer key, certificate;
};

/* Call authority_free either way. */
int authority_make(struct authority *authority, const struct secret_list *secrets, cordon_error *error);
void authority_put_pem(const struct authority *authority, struct buffer *out);
void authority_free(struct authority *authority);
