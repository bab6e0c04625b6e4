/* A server on 127.0.0.1 is no trouble, since each name has an address of its own. But Linux lets nobody bind 0.0.0.0 or
 * :: beside another listener on the port, in either order and whatever SO_REUSEADDR says, unless both have
 * SO_REUSEPORT. So the guest has seccomp show it each bind(2), and sets that option on a server's socket where it is
 * needed. A connection then goes to the listener with the most exact address. */
#include "guest/shared_ports.h"

#include "base/scope.h"
#include "guest/accounts.h"
#include "guest/linux/calls/caller.h"
#include "os/socket_options.h"

#include <string.h>

static bool read_endpoint(const struct notification *call, struct endpoint *endpoint)
{
    union socket_address address = { 0 };
    size_t size = (socklen_t)call->args[2];
    size = size < sizeof(address) ? size : sizeof(address);
    return notify_read(call, call->args[1], &address, size) == 0 && endpoint_from_socket(&address, endpoint);
}

static bool is_taken(const struct address *address, uint16_t port)
{
    union socket_address where;
    socklen_t size = endpoint_to_socket(&(struct endpoint){ *address, port }, &where);
    AUTO_CLOSE int probe = socket(where.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && socket_set_option(probe, SOL_SOCKET, SO_REUSEADDR, 1) == 0 &&
           bind(probe, &where.any, size) < 0 && errno == EADDRINUSE;
}

/* A second server on the port must still be refused, as it would be outside. */
static bool has_other_server(int fd, uint16_t port)
{
    bool ipv6 = socket_get_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_INET6;
    bool ipv4 = !ipv6 || socket_get_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0;
    return (ipv4 && is_taken(&address_loopback_ipv4, port)) || (ipv6 && is_taken(&address_loopback_ipv6, port));
}

/* Two listeners on the unspecified address would share its connections at random. The sandbox has no other interface,
 * so the server loses nothing by being on loopback. Returns 0 or an errno. */
static int bind_to_loopback(int fd, uint16_t port)
{
    union socket_address where;
    socklen_t size = endpoint_to_socket(&(struct endpoint){ address_loopback_ipv4, port }, &where);
    if (socket_get_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_INET6) {
        size = endpoint_to_socket(&(struct endpoint){ address_loopback_ipv6, port }, &where);
        if (socket_get_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0)
            memcpy(&where.ipv6.sin6_addr, address_loopback_ipv4.bytes, sizeof(where.ipv6.sin6_addr));
    }
    return bind(fd, &where.any, size) < 0 ? errno : 0;
}

static bool is_shared(const struct shared_ports *shared, uint16_t port)
{
    for (size_t i = 0; i < shared->count; i++)
        if (shared->ports[i] == port)
            return true;
    for (size_t i = 0; i < shared->listeners->count; i++) /* those that have been added since */
        if (shared->listeners->endpoints[i].port == port)
            return true;
    return false;
}

/* Returns whether it has answered the call. */
static bool make_room(const struct shared_ports *shared, const struct notification *call)
{
    struct endpoint wanted;
    if (!read_endpoint(call, &wanted) || !is_shared(shared, wanted.port))
        return false;
    bool server_takes_all = address_is_unspecified(&wanted.address);
    bool guest_takes_all = listeners_cover_port(shared->listeners, wanted.port);
    AUTO_CLOSE int fd = server_takes_all || guest_takes_all ? caller_copy_fd(call, (int)call->args[0]) : -1;
    if (fd < 0 || socket_get_option(fd, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP ||
        (!guest_takes_all && has_other_server(fd, wanted.port)))
        return false;
    (void)socket_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    accounts_take_socket(fd);
    if (server_takes_all && guest_takes_all)
        notify_return(call, bind_to_loopback(fd, wanted.port));
    return server_takes_all && guest_takes_all;
}

static void on_bind(void *owner, const struct notification *call)
{
    if (!make_room(owner, call))
        notify_pass(call);
}

int shared_ports_open(struct shared_ports *shared, const struct listeners *listeners, cordon_error *error)
{
    shared->listeners = listeners;
    return shared->count ? notify_register(listeners->loop, CALL_BIND, NOTIFY_IF_POSSIBLE, on_bind, shared, error) : 0;
}
