/* A connection after its upgrade: bytes both ways, on a thread of its own, since under TLS the connection's thread is
 * busy encrypting them. */
#pragma once

#include "apps/server/request.h"

struct websocket_ends {
    struct MHD_UpgradeResponseHandle *handle;
    int client;                             /* the handle's */
    int server;                             /* inside the sandbox */
    struct cursor from_client, from_server; /* what came with the heads */
};

/* Takes the handle, the server's socket and the tenant. A failure closes the connection. So does a revocation, and a
 * side that reads nothing of what waits for it in `idle_ms`. */
void websocket_start(const struct websocket_ends *ends, struct tenant *tenant, uint64_t idle_ms);
/* Ends them all, and any that start later. The HTTP server must not be stopped before that. */
void websocket_stop_all(void);
