/* Writes a response as the command is to get it: with no secret in it. A compressed body is unpacked to be searched,
 * and is passed on that way. */
#pragma once

#include "base/http_reader.h"
#include "network/secrets/http/redactor.h"
#include "network/secrets/http/request.h"

#include <zlib.h>

/* Zeroed but for the first two is ready. */
struct http_response {
    struct redactor *redactor;
    struct buffer *out;
    bool has_body, is_chunked;
    bool ends_connection; /* nothing else tells where its body ends */
    /* The rest is its own. */
    bool is_compressed, is_within_gzip;
    z_stream gzip;
    struct buffer cleared;
};

/* The first three return NULL, or why the response cannot be passed on. */
const char *http_response_begin(struct http_response *response, struct http_reader *reader,
                                const struct http_request *request);
const char *http_response_add(struct http_response *response, const char *bytes, size_t size);
const char *http_response_end(struct http_response *response, const struct http_reader *reader);
/* See redactor_pause and redactor_cut. */
void http_response_pause(struct http_response *response);
void http_response_cut(struct http_response *response);
/* Leaves it ready for another. */
void http_response_free(struct http_response *response);
