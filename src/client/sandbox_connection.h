/* Finding a sandbox and connecting to its keeper. While the keeper lives, neither touches the database. */
#pragma once

#include "client/sandbox.h"
#include "protocol/keeper.h"
#include "store/store.h"

/* store_find, which first recovers lost records if it finds none. Call record_free either way. */
int sandbox_find_record(const char *id_or_name, struct record *record, cordon_error *error);

/* A new connection to the sandbox's keeper, which the caller owns. Every way to a keeper goes through here. If there is
 * none, the error says what became of the sandbox. */
int sandbox_connect(cordon_sandbox *sandbox, cordon_error *error);
/* keeper_socket_request, on a connection of its own. */
int sandbox_request(cordon_sandbox *sandbox, uint16_t type, const struct buffer *body, char **reply,
                    cordon_error *error);
/* The sandbox's record, with what its keeper adds. The keeper is asked only if it `may_be_reached`. */
json_t *sandbox_describe(cordon_sandbox *sandbox, bool may_be_reached, cordon_error *error);
