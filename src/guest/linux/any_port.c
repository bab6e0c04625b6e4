#include "guest/any_port.h"

#include "base/scope.h"
#include "guest/linux/calls/notify.h"
#include "protocol/gate.h"

/* So that a scan of ports leaves room for the listeners that the rules need. */
enum { MAX_ADDED = LISTENERS_MAX / 4 };

static bool leads_outward(const struct address *address)
{
    return address_ipv4(address) - GATE_FIRST_NAME_ADDRESS < GATE_MAX_NAMES ||
           !(address_is_loopback(address) || address_is_unspecified(address));
}

/* Without the routes that make every address local, as in a container, none but a name's can be listened on. */
static bool can_listen(const struct endpoint *endpoint)
{
    AUTO_CLOSE int probe = listeners_socket_at(endpoint, SOCK_STREAM);
    return probe >= 0;
}

static void on_connect(void *owner, const struct notification *call)
{
    static size_t added;
    struct listeners *listeners = owner;
    union socket_address address = { 0 };
    struct endpoint endpoint;
    size_t size = (socklen_t)call->args[2];
    if (notify_read(call, call->args[1], &address, size < sizeof(address) ? size : sizeof(address)) == 0 &&
        endpoint_from_socket(&address, &endpoint) && endpoint.port && leads_outward(&endpoint.address) &&
        added < MAX_ADDED && !listeners_cover(listeners, &endpoint) && can_listen(&endpoint))
        added += listeners_add(listeners, &endpoint);
    notify_pass(call);
}

int any_port_open(struct listeners *listeners, cordon_error *error)
{
    return notify_register(listeners->loop, CALL_CONNECT, NOTIFY_IF_POSSIBLE, on_connect, listeners, error);
}
