/* Passes a server's WebSocket frames (RFC 6455) on with no secret in them, also one that spans several frames. Each
 * frame keeps its size. No extension has been agreed, so none is compressed. */
#pragma once

#include "network/secrets/http/redactor.h"

/* Zeroed but for the first two is ready. */
struct websocket {
    struct redactor *redactor;
    struct buffer *out;
    /* The rest is its own. */
    struct buffer start; /* the header that is being read, or all of a control frame */
    uint64_t unread_bytes;
    bool ends_message;
    /* The redactor lags behind, so each header waits here for the payload before it. */
    struct buffer headers, cleared;
    uint64_t unsent_bytes;
};

/* Returns NULL, or why the frames cannot be passed on. */
const char *websocket_add(struct websocket *websocket, const char *bytes, size_t size);
/* See redactor_pause. Does nothing within a frame. */
void websocket_pause(struct websocket *websocket);
void websocket_free(struct websocket *websocket);
