/* One side of a connection: a socket that does not block, with or without TLS. A call that cannot go on adds what it
 * waits for to `awaited`. */
#pragma once

#include "base/buffer.h"

#include <openssl/ssl.h>

struct peer {
    int socket;
    SSL *tls; /* or NULL */
    short awaited;
    size_t sent_bytes; /* of the buffer that is being sent */
    bool has_ended;    /* it sends no more */
    bool has_failed;   /* and did not say so */
    bool is_shut;      /* nothing more can be sent to it */
};

/* Takes the session, which may be NULL, and waits for the handshake. It is given up when `cancel` is hung up on.
 * Returns NULL, or why it failed. */
const char *peer_start_tls(struct peer *peer, SSL *session, int cancel);
/* 0 if nothing has come, or the peer has ended. */
size_t peer_receive(struct peer *peer, char *bytes, size_t capacity);
/* Empties the buffer once it has all gone, or cannot go. Returns whether anything changed. */
bool peer_send(struct peer *peer, struct buffer *bytes);
/* Says that no more will come. Unless `is_orderly`, TLS shows that as a failure. */
void peer_shut(struct peer *peer, bool is_orderly);
void peer_close(struct peer *peer);
