/* Asks the kernel about other processes' TCP sockets in this process's network. */
#pragma once

#include "base/address.h"

/* A descriptor for the questions below, or -1 where the kernel does not answer them. */
int tcp_state_open(void);
/* Whether a connection to `endpoint` would find a listener. */
bool tcp_state_is_listening(int diagnostics, const struct endpoint *endpoint);
/* Whether a client's connect has yet to be answered. */
bool tcp_state_is_connecting(int diagnostics, const struct endpoint *client, const struct endpoint *server);
