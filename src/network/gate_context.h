/* What the parts of the gate share. */
#pragma once

#include "network/dial.h"
#include "network/gate.h"
#include "network/proxy.h"
#include "network/refusals.h"
#include "network/socket_relay.h"
#include "network/splicer.h"
#include "protocol/gate.h"

enum { CONNECT_TIMEOUT_MS = 60 * 1000, MAX_SPENT_SOCKETS = 16, MAX_SPLICERS = 8 };

/* A socket inside and one outside, from the moment that either exists or is asked for. */
struct connection {
    struct gate *gate;
    struct connection *next, **link;
    int inside, outside;
    struct timer deadline; /* until it is relayed */
    struct relay relay;
    struct splicer splicer;    /* in the relay's place, once it has been busy */
    bool spliced_out;          /* the splicer has passed on all that came from inside */
    struct outbound *outbound; /* while its server is being reached */
    uint32_t dial_id;          /* while the guest is dialling a published port */
    uint32_t reach_id;         /* while the client inside waits for its connect to be answered */
    int reserved;              /* meanwhile, a descriptor that keeps room for `inside` */
    uint16_t port;
};

struct published_port {
    struct gate *gate;
    struct publication ports;
    int fd;
    bool listening;
    struct watch watch;
    struct timer retry;
};

struct gate {
    struct loop *loop;
    const struct gate_listener *listener;
    void *owner;
    struct channel *channel;

    struct host_rules rules;
    struct proxy proxy;
    struct strings names; /* in the order of their addresses inside */
    struct resolver resolver;
    struct refusals refusals;
    int openings[SEGMENT_FAMILIES]; /* until they are passed to the guest */
    struct relay_pool relays;

    struct connection *connections;
    size_t connection_count, splicer_count;
    struct published_port *published;
    size_t published_count;
    uint32_t last_dial_id;

    int spent[MAX_SPENT_SOCKETS];
    size_t spent_count;
    struct timer disposal;
};

void gate_deny(struct gate *gate, const struct verdict *verdict);
void gate_trouble(struct gate *gate, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whether a connection may keep `newest`, which was just opened or received. */
bool gate_has_descriptors(struct gate *gate, int newest);

/* Takes a socket that the guest has held, or -1. Closing one could block, so they are gathered for os/discard.h. */
void gate_spend(struct gate *gate, int inside, bool failed);
void gate_discard_spent(void *owner);

/* Takes the one socket that is not -1, and resets it if there is no room for another connection. */
struct connection *gate_connection_open(struct gate *gate, int inside, int outside);
/* The same for a GATE_REACH, which has no socket yet. */
struct connection *gate_connection_reserve(struct gate *gate, uint32_t reach_id);
/* Closes the connection if it cannot. */
void gate_connection_relay(struct connection *connection, struct buffer *greeting);
/* Whether the sandbox has ended its side, and all that it sent has been passed on. */
bool gate_connection_is_drained(const struct connection *connection);
void gate_connection_close(struct connection *connection, bool failed);

/* `name` is the one that the dialled address stands for, or NULL. */
void outbound_start(struct connection *connection, const char *name, const struct endpoint *dialled);
/* Takes the socket of a GATE_CLIENT, or -1. */
void outbound_take_client(struct gate *gate, uint32_t reach_id, int inside);
/* Accepts NULL. */
void outbound_free(struct outbound *outbound);

int publish_bind(struct gate *gate, cordon_error *error);
/* Opens or closes the host's side of a port inside, or of all for 0. Closed, it is still held. */
void publish_listen(struct gate *gate, uint16_t port, bool listening);
/* Takes the socket, which is -1 if nothing listens inside. */
void publish_dialled(struct gate *gate, uint32_t id, int inside);
void publish_close(struct gate *gate);
