/* Tuning for TCP sockets whose peer is on the same machine. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

/* Loopback has no congestion to control, and pacing there, as under BBR, costs a timer for each packet. Reno does not
 * pace, and every kernel has it and lets anyone choose it. */
#define LOOPBACK_CONGESTION_CONTROL "reno"

/* Before connect or listen. A failure only costs speed. */
static inline void loopback_tune(int socket)
{
    (void)setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, LOOPBACK_CONGESTION_CONTROL,
                     sizeof(LOOPBACK_CONGESTION_CONTROL) - 1);
}
