/* Lets a server inside bind a port on which the guest also listens.
 *
 * The guest looks at each bind(2) before it goes ahead. This is a convenience and never a wall: the command may change
 * the call's arguments meanwhile, and gains nothing. Where the kernel or an outer sandbox does not allow it, such a
 * bind fails with EADDRINUSE. */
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
