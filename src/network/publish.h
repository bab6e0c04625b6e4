/* Connections on their way in: accepted on the host's loopback, and joined to a socket that the guest dials. The
 * host's side listens only while a server inside does (guest/published_ports.h), so that a port check tells the truth.
 */
#pragma once

#include "network/gate_connection.h"

/* Zeroed has no ports. */
struct publisher {
    struct gate_connections *connections;
    struct published_port *ports;
    size_t count;
    uint32_t last_id;
};

/* Binds the host's side of each port that the rules publish. Call publish_close either way. */
int publish_open(struct publisher *publisher, struct gate_connections *connections, cordon_error *error);
/* Asks a guest that has just been attached to tell when a server starts or stops listening on one of them. */
void publish_request_watch(const struct publisher *publisher);
/* Opens or closes the host's side of a port inside, or of all for 0. Closed, it is still held. */
void publish_listen(struct publisher *publisher, uint16_t port, bool listening);
/* `index` is among the rules' published ports. */
bool publish_is_listening(const struct publisher *publisher, size_t index);
/* Takes the socket of a GATE_DIALLED, which is -1 if nothing listens inside. */
void publish_dialled(struct publisher *publisher, uint32_t id, int inside);
void publish_close(struct publisher *publisher);
