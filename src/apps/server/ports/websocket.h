/* A connection after its upgrade: bytes both ways, on the connection's own thread.
 *
 * Under TLS this uses libmicrohttpd's GnuTLS session directly. The library offers to forward the bytes itself, but its
 * release 0.9.75 has four bytes of buffer left for that. */
#pragma once

#include "apps/server/core/request.h"

/* Once, before the server starts. */
int websocket_prepare(bool uses_tls, cordon_error *error);
/* Returns once either side has ended or has read nothing of what waits for it within the idle timeout, the token has
 * been revoked, or the server stops. The cursors hold what came with the two heads. */
void websocket_relay(const struct request *request, int server, struct cursor from_client, struct cursor from_server);
/* Ends them all, and any that start later. */
void websocket_stop_all(void);
