/* The gate's connections, each from the moment that one of its two sockets exists or is asked for until it is closed.
 * This module caps their number, and relays those whose sockets are both there. */
#pragma once

#include "network/gate_context.h"
#include "network/socket_relay.h"
#include "network/splicer.h"

enum { CONNECTION_MAX_DISCARDED = 16 };

/* Each has ids of its own: the guest picks those of outbound connections, and the gate those of inbound ones. */
enum gate_connection_direction { CONNECTION_OUTBOUND, CONNECTION_INBOUND };

struct gate_connections {
    const struct gate_context *context;
    struct socket_relay_pool relays;
    struct gate_connection *first;
    size_t count, splicer_count;
    int discarded[CONNECTION_MAX_DISCARDED]; /* sockets from inside that have yet to be closed */
    size_t discarded_count;
    struct timer discard_timer;
};

struct gate_connection {
    struct gate_connections *table;
    enum gate_connection_direction direction;
    uint16_t port;
    int inside, outside;
    uint32_t awaited_id; /* under which the guest is to send `inside`; otherwise 0 */
    struct socket_relay relay;
    /* Of an outbound one, all that has been judged, so that it can be judged again when the rules change. */
    const char *name; /* the gate's; NULL if an address was dialled */
    struct endpoint dialled;
    struct address addresses[HOST_MAX_ADDRESSES]; /* those of the name that passed */
    size_t address_count;
    char server_name[HOST_NAME_SIZE]; /* in its TLS hello; or empty */
    /* Optional, for whoever is still setting the connection up: it is being closed. */
    void (*cancelled)(void *owner);
    void *owner;
    /* The rest is the table's. */
    struct gate_connection *next, **link;
    bool is_held;
    int placeholder;        /* a descriptor that keeps room for an awaited `inside` */
    struct timer deadline;  /* until it is relayed */
    struct splicer splicer; /* in the relay's place, once it has been busy */
    bool spliced_out;       /* the splicer has passed on all that came from inside */
};

void gate_connections_init(struct gate_connections *table, const struct gate_context *context);
/* Whether bytes from inside may still be on their way out. */
bool gate_connections_has_unsent_bytes(const struct gate_connections *table);
void gate_connections_close_all(struct gate_connections *table);

/* Takes the socket of the client: inside for an outbound connection, and outside for an inbound one. Resets it and
 * returns NULL if there is no room for another connection. */
struct gate_connection *gate_connection_open(struct gate_connections *table, enum gate_connection_direction direction,
                                             int client);
/* The same for a GATE_REACH, whose client has no socket yet. That client is refused whenever its connection cannot be
 * opened, or is closed while the socket is still awaited. */
struct gate_connection *gate_connection_reserve(struct gate_connections *table, uint32_t id);
/* Gives `inside` to the connection that awaits it under `id`, and returns that. Returns NULL if none does, with the
 * socket discarded; and if `inside` is -1, with the connection closed. */
struct gate_connection *gate_connection_deliver(struct gate_connections *table,
                                                enum gate_connection_direction direction, uint32_t id, int inside);
/* Whether the connection may keep `newest`, which was just opened or received. If not, the user is warned. */
bool gate_connection_may_keep(const struct gate_connection *connection, int newest);
/* A connection that is held has no owner and no deadline. It gets a new deadline when it is let go. */
void gate_connection_hold(struct gate_connection *connection, bool is_held);
/* Closes the connection if it cannot. `received` is as for socket_relay_start. */
void gate_connection_relay(struct gate_connection *connection, struct buffer *received);
void gate_connection_close(struct gate_connection *connection, bool failed);
