/* Requests to a long-lived sandbox's keeper, on a socket that is already connected. */
#pragma once

#include "client/sandbox.h"
#include "protocol/keeper.h"

enum {
    KEEPER_REPLY_TIMEOUT_MS = 30 * 1000,
    KEEPER_STOPPED_AFTER_MS = 1000, /* a keeper that is silent for this long may have been stopped by a signal */
};

/* Sends a request and waits for its reply. `body` and `reply` may be NULL. */
int keeper_socket_request(const cordon_sandbox *sandbox, int socket, uint16_t type, const struct buffer *body,
                          char **reply, cordon_error *error);
/* Waits for the reply to a request, for at most `timeout_ms` between messages. */
int keeper_socket_await(const cordon_sandbox *sandbox, int socket, int timeout_ms, char **reply, cordon_error *error);
/* Waits a bounded time for a keeper to exit after its last reply, so that no caller sees its process afterwards. */
void keeper_socket_await_close(int socket);

/* Does nothing unless the socket leads straight to a keeper on this host. */
void keeper_socket_signal(int socket, int signal_number);
/* For a socket on which a reply is due: sends SIGCONT if none comes within KEEPER_STOPPED_AFTER_MS. */
void keeper_socket_continue_if_silent(int socket);
