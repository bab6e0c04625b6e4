/* In a container or a virtual machine the keeper cannot enter the sandbox's network (compare network/namespace.h).
 * There the guest is started with the rights to prepare it, and uses them before it reads a byte of its channel. */
#pragma once

#include <stddef.h>

/* Takes the guest's arguments after "stream": none; "network"; or "network" and a uid, to go on as that user with no
 * capabilities. Fails only if those cannot be given up. */
int own_network_prepare(char *const *arguments);
/* The socket that sees each SEGMENT_OPENING of a family, or -1. */
int own_network_take_socket(size_t family);
