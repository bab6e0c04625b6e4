#include "network/publish.h"

#include "base/scope.h"
#include "os/socket_options.h"
#include "protocol/gate.h"

#include <string.h>

enum { ACCEPT_RETRY_MS = 100 };

struct published_port {
    const struct gate_context *context;
    struct publisher *publisher;
    struct publication ports;
    int fd;
    bool listening;
    struct watch watch;
    struct timer retry;
};

static void resume(void *owner)
{
    struct published_port *port = owner;
    watch_set(port->context->loop, &port->watch, port->fd, POLLIN);
}

static void on_client(void *owner, short revents)
{
    struct published_port *port = owner;
    struct publisher *publisher = port->publisher;
    (void)revents;
    int outside = accept4(port->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (outside < 0) {
        /* Out of descriptors, the listener would stay ready and the loop would spin. */
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            watch_stop(&port->watch);
            timer_start(port->context->loop, &port->retry, ACCEPT_RETRY_MS);
        }
        return;
    }
    struct gate_connection *connection = gate_connection_open(publisher->connections, CONNECTION_INBOUND, outside);
    if (!connection)
        return;
    connection->port = port->ports.port;
    connection->awaited_id = publisher->last_id = publisher->last_id % UINT32_MAX + 1;
    channel_post_number(port->context->channel, GATE_DIAL, connection->awaited_id, connection->port);
}

/* With SO_REUSEADDR, another program could take the port from a socket that does not listen. */
static int set_listening(int fd, bool listening)
{
    if (socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, listening) < 0)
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
        socket_tune_for_loopback(fd);
    if (fd >= 0 && socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) == 0 && bind(fd, &address.any, size) == 0 &&
        set_listening(fd, true) == 0 && set_listening(fd, false) == 0)
        return take_fd(&fd);
    if (errno == EADDRINUSE)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "cannot publish on 127.0.0.1:%u: the port is in use; pick another with --publish HOSTPORT:PORT",
                    port);
    return fail_errno(error, "publish on 127.0.0.1:%u", port);
}

int publish_open(struct publisher *publisher, struct gate_connections *connections, cordon_error *error)
{
    const struct host_rules *rules = &connections->context->rules;
    publisher->connections = connections;
    if (rules->published_count && !(publisher->ports = calloc(rules->published_count, sizeof(*publisher->ports))))
        return fail_memory(error);
    for (size_t i = 0; i < rules->published_count; i++) {
        int fd = hold_on_loopback(rules->published[i].host_port, error);
        if (fd < 0)
            return fd;
        struct published_port *port = &publisher->ports[publisher->count++];
        *port = (struct published_port){
            .context = connections->context,
            .publisher = publisher,
            .ports = rules->published[i],
            .fd = fd,
            .watch = { .ready = on_client, .owner = port },
            .retry = { .due = resume, .owner = port },
        };
    }
    return 0;
}

void publish_request_watch(const struct publisher *publisher)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!publisher->count)
        return;
    buffer_put_u32(&body, 0);
    buffer_put_u16(&body, (uint16_t)publisher->count);
    for (size_t i = 0; i < publisher->count; i++)
        buffer_put_u16(&body, publisher->ports[i].ports.port);
    channel_post(publisher->connections->context->channel, GATE_DIAL, 0, &body);
}

void publish_listen(struct publisher *publisher, uint16_t port, bool listening)
{
    for (size_t i = 0; i < publisher->count; i++) {
        struct published_port *each = &publisher->ports[i];
        if ((port && each->ports.port != port) || each->listening == listening)
            continue;
        each->listening = set_listening(each->fd, listening) == 0 && listening;
        if (listening && !each->listening)
            gate_context_warn(each->context, "cannot listen on 127.0.0.1:%u: %s", each->ports.host_port,
                              strerror(errno));
        timer_stop(&each->retry);
        watch_set(each->context->loop, &each->watch, each->fd, each->listening ? POLLIN : 0);
    }
}

bool publish_is_listening(const struct publisher *publisher, size_t index)
{
    return index < publisher->count && publisher->ports[index].listening;
}

void publish_dialled(struct publisher *publisher, uint32_t id, int inside)
{
    /* The answer to publish_request_watch from a guest that cannot watch: the host's side then always listens. */
    if (!id)
        publish_listen(publisher, 0, true);
    struct gate_connection *connection =
        gate_connection_deliver(publisher->connections, CONNECTION_INBOUND, id, inside);
    if (!connection)
        return;
    if (gate_connection_may_keep(connection, inside))
        gate_connection_relay(connection, NULL);
    else
        gate_connection_close(connection, true);
}

void publish_close(struct publisher *publisher)
{
    publish_listen(publisher, 0, false);
    while (publisher->count)
        close(publisher->ports[--publisher->count].fd);
    free(take_pointer(&publisher->ports));
}
