/* Connections on their way in: accepted on the host's loopback, and joined to a socket that the guest dials. The
 * host's side listens only while a server inside does (guest/published_ports.h), so that a port check tells the truth.
 */
#include "base/scope.h"
#include "network/gate_state.h"
#include "protocol/loopback.h"

#include <string.h>

enum { ACCEPT_RETRY_MS = 100 };

static void resume(void *owner)
{
    struct published_port *port = owner;
    watch_set(port->gate->loop, &port->watch, port->fd, POLLIN);
}

static void on_caller(void *owner, short revents)
{
    struct published_port *port = owner;
    struct gate *gate = port->gate;
    (void)revents;
    int outside = accept4(port->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (outside < 0) {
        /* Out of descriptors, the listener would stay ready and the loop would spin. */
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            watch_stop(&port->watch);
            timer_start(gate->loop, &port->retry, ACCEPT_RETRY_MS);
        }
        return;
    }
    struct connection *connection = gate_connection_open(gate, -1, outside);
    if (!connection)
        return;
    connection->port = port->ports.port;
    connection->dial_id = gate->last_dial_id = gate->last_dial_id % UINT32_MAX + 1;
    channel_post_number(gate->channel, GATE_DIAL, connection->dial_id, connection->port);
}

/* With SO_REUSEADDR, another program could take the port from a socket that does not listen. */
static int set_listening(int fd, bool listening)
{
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ listening }, sizeof(int)) < 0)
        return -1;
    return listening ? listen(fd, SOMAXCONN) : shutdown(fd, SHUT_RD);
}

/* Until a socket has listened on a port, the kernel goes by the SO_REUSEADDR that it was bound with. */
static int hold_on_loopback(uint16_t port, cordon_error *error)
{
    union socket_address address;
    socklen_t size = endpoint_to_socket(&(struct endpoint){ address_loopback_ipv4, port }, &address);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        loopback_tune(fd);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
        bind(fd, &address.any, size) == 0 && set_listening(fd, true) == 0 && set_listening(fd, false) == 0)
        return take_fd(&fd);
    if (errno == EADDRINUSE)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "cannot publish on 127.0.0.1:%u: the port is in use; pick another with --publish HOSTPORT:PORT",
                    port);
    return fail_errno(error, "publish on 127.0.0.1:%u", port);
}

int publish_bind(struct gate *gate, cordon_error *error)
{
    if (gate->rules.published_count &&
        !(gate->published = calloc(gate->rules.published_count, sizeof(*gate->published))))
        return fail_memory(error);
    for (size_t i = 0; i < gate->rules.published_count; i++) {
        int fd = hold_on_loopback(gate->rules.published[i].host_port, error);
        if (fd < 0)
            return fd;
        struct published_port *port = &gate->published[gate->published_count++];
        *port = (struct published_port){
            .gate = gate,
            .ports = gate->rules.published[i],
            .fd = fd,
            .watch = { .ready = on_caller, .owner = port },
            .retry = { .due = resume, .owner = port },
        };
    }
    return 0;
}

void publish_listen(struct gate *gate, uint16_t port, bool listening)
{
    char cause[128];
    for (size_t i = 0; i < gate->published_count; i++) {
        struct published_port *each = &gate->published[i];
        if ((port && each->ports.port != port) || each->listening == listening)
            continue;
        each->listening = set_listening(each->fd, listening) == 0 && listening;
        if (listening && !each->listening)
            gate_trouble(gate, "cannot listen on 127.0.0.1:%u: %s", each->ports.host_port,
                         strerror_r(errno, cause, sizeof(cause)));
        timer_stop(&each->retry);
        watch_set(gate->loop, &each->watch, each->fd, each->listening ? POLLIN : 0);
    }
}

void publish_dialled(struct gate *gate, uint32_t id, int inside)
{
    if (!id)
        publish_listen(gate, 0, true);
    struct connection *connection = id ? gate->connections : NULL;
    while (connection && connection->dial_id != id)
        connection = connection->next;
    if (!connection) {
        gate_spend(gate, inside, true);
        return;
    }
    connection->dial_id = 0;
    connection->inside = inside;
    if (inside < 0 || !gate_has_descriptors(gate, inside))
        gate_connection_close(connection, true);
    else
        gate_connection_relay(connection, NULL);
}

void publish_close(struct gate *gate)
{
    publish_listen(gate, 0, false);
    while (gate->published_count)
        close(gate->published[--gate->published_count].fd);
    free(take_pointer(&gate->published));
}
