/* The gate's state, and its answers to what the guest sends. Only for gate.c. */
#pragma once

#include "network/outbound.h"
#include "network/publish.h"
#include "network/questions.h"
#include "network/refusals.h"

struct gate {
    struct gate_context context;
    struct strings names; /* in the order of their addresses inside */
    struct gate_connections connections;
    struct outbound_routes routes;
    struct publisher publisher;
    struct refusals refusals;
    struct questions questions;
    bool knows_proxy;
    bool takes_addresses;              /* its network has the routes for that */
    int syn_sockets[TCP_FAMILY_COUNT]; /* until they are passed to the guest */
};

/* As gate_handle. */
int gate_messages_handle(struct gate *gate, struct message *message, cordon_error *error);
/* For struct refusals, whose owner is the gate. */
void gate_messages_report_refusal(void *owner, const struct endpoint *dialled);
/* A list of ports, as protocol/gate.h has it. */
void gate_messages_put_ports(struct buffer *body, const struct ports *ports);
