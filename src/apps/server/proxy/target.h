/* The sandbox and port that a request is for, if it says. */
#pragma once

#include "base/address.h"

enum { TARGET_ENVD_PORT = 49983, TARGET_ID_DIGITS = 12 };

/* Zeroed is the server itself. */
struct target {
    char sandbox_id[TARGET_ID_DIGITS + 1];
    uint16_t port;
    char domain[HOST_NAME_SIZE]; /* what follows PORT-ID in the Host, less its port; empty if headers named it */
};

/* Reads PORT-ID.DOMAIN[:PORT]. False, with `target` as it was, for any other name. */
bool target_from_host(const char *host, struct target *target);
/* Reads E2b-Sandbox-Id and E2b-Sandbox-Port. Either may be NULL. An id that no sandbox can have is left empty. */
int target_from_headers(const char *id, const char *port, struct target *target, cordon_error *error);
/* Whether it is a port that the proxy serves. */
bool target_is_proxied(const struct target *target);
/* Splits NAME[:PORT]. `name` is as from host_name_clean. */
bool target_parse_domain(const char *text, char name[HOST_NAME_SIZE]);
