/* The only way out of a sandbox with an allow-list.
 *
 *   command ── loopback ── guest ── channel ── gate ── [the caller's proxy] ── server
 *
 * The sandbox's network stays empty. The guest's stub resolver asks the gate about each name, and the gate gives an
 * allowed one a loopback address of its own, on which the guest then listens. When a client connects, the gate knows
 * the name by that address, judges it, and dials. Only then does the guest answer the client
 * (guest/handshakes.h), and pass its socket to the gate. A guest that cannot hold a client back accepts it first.
 *
 * The gate runs on the keeper's loop with the caller's rights, and believes nothing that the guest says: whatever a
 * message claims, only what the rules allow is looked up or dialled. It starts two helpers, which give up
 * all privileges: cordon-lookup for each name (network/resolver.h), and cordon-splicer for each busy connection
 * (network/splicer.h). Each reports over a pipe. A third, cordon-tls, serves the hosts that have a secret
 * (network/injector.h).
 *
 * gate_messages.c reads the guest's messages. outbound.c and publish.c set up the connections out and in, and
 * gate_connection.c holds and relays those of both kinds. questions.c keeps those that wait for the user, and
 * revocation.c ends those that a change of the rules has closed. */
#pragma once

#include "network/questions.h"
#include "plan/secrets/secret_list.h"
#include "policy/network_change.h"

struct gate;

/* Reads the rules and the caller's proxy settings, and binds the published ports. The policy must outlive the gate. */
struct gate *gate_open(struct loop *loop, const cordon_policy *policy, const struct gate_listener *listener,
                       void *owner, cordon_error *error);
/* Before the gate is attached. They too must outlive it. */
int gate_add_secrets(struct gate *gate, const struct secret_list *secrets, cordon_error *error);
/* For a guest that runs on this kernel, in a network namespace of its own: see os/network_namespace.h. */
int gate_prepare_network(struct gate *gate, pid_t guest, cordon_error *error);
/* For a guest whose half another gate has opened, perhaps with other rules: see gate_checkpoint.h. */
void gate_attach_again(struct gate *gate, struct channel *channel);
bool gate_is_attached(const struct gate *gate);
/* Whether this port of the sandbox's loopback leads to the host's. */
bool gate_is_host_port(const struct gate *gate, uint16_t port);

/* In two steps, so that the owner can record a change between them, ahead of all that follows from it. The first puts
 * it in force for new connections, or fails and changes nothing. The second acts on those that are open or held. Both
 * add to `notes` what the user should know. */
int gate_change_rules(struct gate *gate, const struct host_change *change, struct strings *notes, cordon_error *error);
void gate_apply_rules(struct gate *gate, const struct host_change *change, struct strings *notes);
/* Borrows the filter's strings in place of the policy's, and ends the connections that it denies. */
int gate_set_filter(struct gate *gate, const struct network_filter *filter, cordon_error *error);

/* The rest accept a NULL gate. */

/* For `cordon learn`, once the gate is attached and before the first command. The second ends every connection that
 * only the learning allowed, and refuses further ones. */
int gate_learn(struct gate *gate, struct host_learning *learning, cordon_error *error);
void gate_close_unnamed_hosts(struct gate *gate);

/* The oldest that waits for an answer, or NULL. */
const struct question *gate_questions(const struct gate *gate);

/* After GUEST_SETUP and before the first command; and again with NULL when the channel is about to be closed. */
void gate_attach(struct gate *gate, struct channel *channel);
/* Serves a message of RANGE_GATE. */
int gate_handle(struct gate *gate, struct message *message, cordon_error *error);
/* Reports every denial so far, which a result must not be written without. */
void gate_catch_up(struct gate *gate);
/* Turns the loop while bytes that ended commands wrote are still going out, as they would from a socket of their own.
 * Then ends every connection and look-up, since the process may exit as soon as it has the result. */
void gate_settle(struct gate *gate);
void gate_close(struct gate *gate);
