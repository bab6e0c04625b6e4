/* A connection on its way out: judged, resolved, dialled, perhaps tunnelled through the caller's proxy, and relayed. */
#pragma once

#include "network/gate_connection.h"
#include "network/injector.h"
#include "network/proxy.h"
#include "network/resolver.h"

/* The ways to a server, which all outbound connections share. */
struct outbound_routes {
    struct proxy proxy;
    struct resolver resolver;
    struct injector *injector; /* or NULL */
};

/* `name` is the one that the dialled address stands for, or NULL. */
void outbound_start(struct outbound_routes *routes, struct gate_connection *connection, const char *name,
                    const struct endpoint *dialled);
/* Takes the socket of a GATE_CLIENT, or -1. */
void outbound_take_client(struct gate_connections *connections, uint32_t id, int inside);
