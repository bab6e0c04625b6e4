#include "os/socket_options.h"

#include "os/file.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

/* Loopback has no congestion to control, and pacing there, as under BBR, costs a timer for each packet. Reno does not
 * pace, and every kernel has it and lets anyone choose it. */
static const char loopback_algorithm[] = "reno";

void socket_tune_for_loopback(int socket)
{
    (void)setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, loopback_algorithm, sizeof(loopback_algorithm) - 1);
}

void socket_tune_network_for_loopback(void)
{
    (void)file_write_text(AT_FDCWD, "/proc/sys/net/ipv4/tcp_congestion_control", loopback_algorithm);
}

void socket_allow_any_address(int socket)
{
    (void)socket_set_option(socket, IPPROTO_IP, IP_FREEBIND, 1);
}

void socket_keep_alive(int socket, int idle_s)
{
    (void)socket_set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    (void)socket_set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
}
