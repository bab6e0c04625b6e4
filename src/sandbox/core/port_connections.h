/* Callers' connections to ports inside the sandbox. The guest dials, as it does for a published port, and the keeper
 * relays between that socket and the caller's. So no caller holds a socket that the sandbox has touched. */
#pragma once

#include "sandbox/core/keeper_state.h"

enum { PORT_CONNECTIONS_MAX = 1024 };

/* Lives inside its owner. The callbacks come from the loop. */
struct port_request {
    void (*dialled)(void *owner, const cordon_error *failure);
    void (*ended)(void *owner); /* after a success, once both sides are done */
    void *owner;
    struct port_connection *connection; /* the module's own; NULL when there is none */
};

/* Takes the caller's `socket`, also on failure. */
int port_connections_open(struct keeper *keeper, struct port_request *request, uint32_t port, int socket,
                          cordon_error *error);
/* No callback comes after this. A connection that has been made goes on; one that has not is given up. */
void port_connections_leave(struct port_request *request);
/* Takes a GATE_CONNECTED. */
void port_connections_deliver(struct keeper *keeper, struct message *message);
bool port_connections_exist(const struct keeper *keeper);
void port_connections_close(struct keeper *keeper);
