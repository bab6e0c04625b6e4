/* Puts secrets into the requests that go to their hosts.
 *
 *   command ── TLS, under the sandbox's authority ── gate ── cordon-tls ── TLS, checked as the host would ── server
 *
 * The gate judges and dials a connection as it does any other. If the server has a secret, the gate then gives its
 * socket to cordon-tls, and relays the command's bytes to that helper instead. So the keeper never parses TLS or HTTP,
 * and the helper never holds a socket that the guest has had. The helper is started for the first such connection.
 *
 * In secrets/, authority.c makes what the sandbox trusts, helper/ has the TLS, and http/ rewrites the messages. */
#pragma once

#include "network/gate_context.h"
#include "plan/secrets/secret_list.h"

struct injector;

/* The secrets must outlive it. */
struct injector *injector_open(const struct gate_context *context, const struct secret_list *secrets,
                               cordon_error *error);

/* The rest accept NULL. */

/* Has the guest write the files by which programs trust the authority. */
void injector_attach(const struct injector *injector, struct channel *guest);
/* For a copy of a machine, whose programs have loaded the authority already. The second is before any connection. */
void injector_put_authority(const struct injector *injector, struct buffer *out);
void injector_get_authority(struct injector *injector, struct cursor *saved);
/* If `host`, a clean name or an address, has a secret on this port, replaces `*server` by a socket to the helper. False
 * if that failed, of which the user has been warned. */
bool injector_divert(struct injector *injector, const char *host, uint16_t port, int *server);
/* Reports every warning so far. */
void injector_catch_up(struct injector *injector);
/* After the connections have been closed. Waits a moment for the helper to send what it still holds. */
void injector_stop(struct injector *injector);
void injector_close(struct injector *injector);
