/* Prepares the network of a sandbox on this machine, given a process inside it. That takes rights over the network
 * which the sandbox does not have and its creator does, so a short-lived child of the caller joins it, whichever
 * provider made it. Both functions refuse the caller's own network. */
#pragma once

#include "base/error.h"
#include "os/tcp_segments.h"

#include <sys/types.h>

/* The sockets that see each TCP_SEGMENT_SYN, and each TCP_SEGMENT_RESET. */
struct segment_sockets {
    int syns[TCP_FAMILY_COUNT], resets[TCP_FAMILY_COUNT];
};

/* For an allow-list. Opens the low ports, and routes every address to the loopback device: the guest can then listen on
 * an allowed one, and a connection to any other is refused in a way that can be seen. No interface is added. */
int network_namespace_prepare(pid_t inside, struct segment_sockets *sockets, cordon_error *error);
/* Only brings loopback up, for a sandbox without an allow-list whose network another program has made. */
int network_namespace_raise_loopback(pid_t inside, cordon_error *error);
