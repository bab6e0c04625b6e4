/* Finds the server name in the first bytes that a client sends. */
#pragma once

#include "base/address.h"

enum { HELLO_MAX_BYTES = 32 * 1024 };

enum hello {
    HELLO_INCOMPLETE,
    HELLO_NOT_TLS,
    HELLO_MALFORMED, /* also one that is over the limit, or that servers might read in different ways */
    HELLO_NO_NAME,
    HELLO_NAMED,
};

/* A ClientHello may be spread over any number of records. `name` is a clean name or an address. */
enum hello hello_read(struct cursor bytes, char name[HOST_NAME_SIZE]);
