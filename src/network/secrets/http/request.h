/* Writes the head of a request as the server is to get it: with the real values in place of their placeholders. */
#pragma once

#include "base/http_reader.h"
#include "plan/secrets/secret_list.h"

/* The server of one connection, and the secrets that it may have. */
struct http_origin {
    char host[HOST_NAME_SIZE]; /* a clean name or an address */
    uint16_t port;
    const struct secret *secrets[SECRET_MAX_COUNT];
    size_t secret_count;
    struct strings headers; /* names and values that every request gets; of two of one name, the later */
};

/* What the response depends on. */
struct http_request {
    bool is_head, is_chunked, takes_chunks, wants_websocket;
};

/* Appends the head that the reader holds. Returns NULL, or why the request is refused, with nothing appended. */
const char *http_request_rewrite(const struct http_origin *origin, struct http_reader *reader,
                                 struct http_request *request, struct buffer *out);
