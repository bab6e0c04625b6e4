/* One connection to a secret's host, from the two handshakes to its end. Each has a thread, so that none waits for
 * another's handshake or unpacking. */
#pragma once

#include "network/secrets/helper/peer.h"
#include "network/secrets/http/request.h"

struct connection {
    struct http_origin origin;
    bool is_plain; /* HTTP with no TLS on either side */
    struct peer client, server;
};

/* Returns when it has ended. */
void connection_serve(struct connection *connection);
