/* The two sides' TLS: the certificate that the command is shown, and the authorities that a server's must come from. */
#pragma once

#include "base/buffer.h"

#include <openssl/ssl.h>

/* Once each, before the first session, with the bodies of TLS_AUTHORITY and TLS_TRUST. */
bool certificates_set_authority(struct cursor *body);
bool certificates_set_trust(struct cursor *body);
/* Likewise, with the body of each TLS_SERVER_TRUST. */
bool certificates_add_server_trust(struct cursor *body);

/* From any thread. `host` is a clean name or an address, and `target` is that with its port. NULL on failure. */
SSL *certificates_session_with_client(const char *host);
SSL *certificates_session_with_server(const char *host, const char *target);
