/* Through sock_diag(7). */
#include "os/tcp_state.h"

#include "base/scope.h"
#include "os/linux/network_setup.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>

struct request {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
};

struct reply {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg socket;
        int error;
    };
};

/* The kernel has answered by the time that the question has been sent. */
static bool ask(int diagnostics, uint16_t flags, const struct inet_diag_req_v2 *body, struct reply *reply)
{
    struct request request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | flags, 0, 0 }, *body };
    *reply = (struct reply){ 0 };
    return send(diagnostics, &request, sizeof(request), 0) > 0 && recv(diagnostics, reply, sizeof(*reply), 0) > 0;
}

/* A missing module and a missing socket give the same error, so this asks for a list, of the sockets in no state. */
int tcp_state_open(void)
{
    const struct inet_diag_req_v2 none = { .sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP };
    struct reply reply;
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool works = fd >= 0 && ask(fd, NLM_F_DUMP, &none, &reply) && reply.header.nlmsg_type == NLMSG_DONE && !reply.error;
    return works ? take_fd(&fd) : -1;
}

/* Of the socket that would get a segment sent from `remote` to `local`, which may be a listener. */
static int state_of(int diagnostics, const struct endpoint *local, const struct endpoint *remote)
{
    size_t skipped = address_is_ipv4(&local->address) ? ADDRESS_IPV4_OFFSET : 0;
    struct inet_diag_req_v2 exact = {
        .sdiag_family = skipped ? AF_INET : AF_INET6,
        .sdiag_protocol = IPPROTO_TCP,
        .id = { .idiag_sport = htons(local->port),
                .idiag_dport = htons(remote->port),
                .idiag_if = LOOPBACK_INDEX,
                .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
    };
    struct reply reply;
    memcpy(exact.id.idiag_src, local->address.bytes + skipped, sizeof(local->address.bytes) - skipped);
    memcpy(exact.id.idiag_dst, remote->address.bytes + skipped, sizeof(remote->address.bytes) - skipped);
    return ask(diagnostics, 0, &exact, &reply) && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY
               ? reply.socket.idiag_state
               : TCP_CLOSE;
}

bool tcp_state_is_listening(int diagnostics, const struct endpoint *endpoint)
{
    return state_of(diagnostics, endpoint, &(struct endpoint){ endpoint->address, 0 }) == TCP_LISTEN;
}

bool tcp_state_is_connecting(int diagnostics, const struct endpoint *client, const struct endpoint *server)
{
    return state_of(diagnostics, client, server) == TCP_SYN_SENT;
}
