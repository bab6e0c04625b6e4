/* Asks the kernel about other processes' TCP sockets in the guest's network, through sock_diag(7). */
#pragma once

#include "base/address.h"

/* A descriptor for tcp_state, or -1 where the kernel does not answer such questions. */
int tcp_state_open(void);
/* The state, such as TCP_SYN_SENT, of the socket that would get a segment sent from `remote` to `local`. That may be a
 * listener. TCP_CLOSE if there is none. */
int tcp_state(int diagnostics, const struct endpoint *local, const struct endpoint *remote);
