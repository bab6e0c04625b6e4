/* Finds the server name in the TLS ClientHello with which a client opens a connection. */
#pragma once

#include "base/address.h"

enum { TLS_HELLO_MAX_BYTES = 32 * 1024 };

enum tls_hello {
    TLS_HELLO_INCOMPLETE,
    TLS_HELLO_NOT_TLS,
    TLS_HELLO_MALFORMED, /* also one that is over the limit, or that servers might read in different ways */
    TLS_HELLO_NO_NAME,
    TLS_HELLO_NAMED,
};

/* A ClientHello may be spread over any number of records. `name` is a clean name or an address. */
enum tls_hello tls_hello_read(struct cursor bytes, char name[HOST_NAME_SIZE]);
