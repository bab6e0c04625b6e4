/* Lets a server inside bind a port on which the guest also listens.
 *
 * A server on 127.0.0.1 is no trouble, since each name has an address of its own. But Linux lets nobody bind 0.0.0.0 or
 * :: beside another listener on the port, in either order and whatever SO_REUSEADDR says, unless both have
 * SO_REUSEPORT. So the guest has seccomp show it each bind(2), and sets that option on a server's socket where it is
 * needed. A connection then goes to the listener with the most exact address.
 *
 * This is a convenience and never a wall: the command may change the call's arguments meanwhile,
 * and gains nothing. Where the kernel or an outer sandbox does not allow it, such a bind fails with EADDRINUSE. */
#pragma once

#include "guest/listeners.h"

/* The owner adds the ports. */
struct shared_ports {
    uint16_t *ports;
    size_t count;
    const struct listeners *listeners;
};

/* Before the first command. */
int shared_ports_open(struct shared_ports *shared, const struct listeners *listeners, cordon_error *error);
