/* The head of a request, written anew for the server inside. What could be read in two ways is refused, and the
 * server's own credentials are left out. */
#pragma once

#include "base/buffer.h"

#define TRAFFIC_TOKEN_HEADER "E2B-Traffic-Access-Token"

struct inward_request {
    const char *method, *target;
    struct strings fields; /* pairs of a name and a value */
    const char *host;      /* in place of the client's Host; or NULL */
    bool is_tls;
    /* From inward_write_head. */
    bool is_chunked, wants_websocket;
};

int inward_write_head(struct inward_request *request, struct buffer *out, cordon_error *error);
