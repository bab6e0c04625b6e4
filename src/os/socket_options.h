/* Socket options, by what they are for. Those that return an int return -1 with errno set. */
#pragma once

int socket_get_option(int socket, int level, int name);
int socket_set_option(int socket, int level, int name, int value);

/* Makes the peer see a failure, rather than an orderly end, when the socket is closed. */
void socket_reset_on_close(int socket);
/* The same, and closes it. Accepts -1. */
void socket_reset(int *socket);

/* The rest are for TCP, and only help: a failure is passed over. */

/* For a socket whose peer is on the same machine, before connect or listen. */
void socket_tune_for_loopback(int socket);
/* The same for every socket that is made from now on in this process's network. Allocates nothing. */
void socket_tune_network_for_loopback(void);
/* Lets the socket be bound to an address that no interface has. */
void socket_allow_any_address(int socket);
/* Checks that the peer is still there once the connection has been idle for so long. */
void socket_keep_alive(int socket, int idle_s);
