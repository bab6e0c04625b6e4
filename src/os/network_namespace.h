/* Readies a local sandbox's network namespace. That takes rights over the namespace which the guest does not
 * have and its creator does, so a short-lived child of the keeper joins it, whichever provider made it. */
#pragma once

#include "base/error.h"
#include "os/linux/tcp_segments.h"

#include <sys/types.h>

struct network_watchers {
    int openings[SEGMENT_FAMILIES], refusals[SEGMENT_FAMILIES];
};

/* For the gate. Opens the low ports to the guest, and routes every address to the loopback device: the guest can then
 * listen on an allowed one, and a connection to any other is refused in a way that can be seen. No interface is added.
 * Refuses the caller's own namespace. */
int namespace_prepare(pid_t guest, struct network_watchers *watchers, cordon_error *error);
/* Only does loopback_raise there, for a sandbox without a gate whose network another program has made. */
int namespace_raise_loopback(pid_t guest, cordon_error *error);
