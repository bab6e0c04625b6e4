#include "sandbox/core/port_connections.h"

#include "base/scope.h"
#include "network/gate.h"
#include "network/socket_relay.h"
#include "os/discard.h"
#include "protocol/gate.h"

struct port_connections {
    struct socket_relay_pool pool;
    struct port_connection *first;
    size_t count;
    uint32_t last_id;
};

struct port_connection {
    struct port_connection *next;
    struct port_connections *table;
    struct port_request *request; /* or NULL */
    uint32_t id, port;
    int outside, inside; /* the latter is -1 until the guest has answered */
    struct socket_relay relay;
};

/* Returns its request, if it still had one. */
static struct port_request *drop(struct port_connection *connection)
{
    struct port_request *request = connection->request;
    struct port_connection **link = &connection->table->first;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    connection->table->count--;
    socket_relay_stop(&connection->relay);
    close(connection->outside);
    discard_fds(&connection->inside, 1);
    free(connection);
    if (request)
        request->connection = NULL;
    return request;
}

static void on_relay_done(void *connection, bool failed)
{
    struct port_request *request = drop(connection);
    (void)failed;
    if (request)
        request->ended(request->owner);
}

static void fail_to_dial(struct port_connection *connection, const cordon_error *cause)
{
    struct port_request *request = drop(connection);
    request->dialled(request->owner, cause);
}

/* What the caller reaches must be the sandbox's own, and never a service of the host's. */
static int check_port(const struct keeper *keeper, uint32_t port, cordon_error *error)
{
    if (port == 0 || port > UINT16_MAX)
        return fail(error, CORDON_ERROR_INVALID, "a port is a number from 1 to %d", UINT16_MAX);
    if (keeper->plan->policy->net == NET_FULL)
        return fail(error, CORDON_ERROR_REFUSED,
                    "under --net full the sandbox has the host's loopback, and no ports of its own: use --allow-host");
    if (!(keeper->capabilities & CAN(PRIVATE_LOOPBACK)))
        return fail(error, CORDON_ERROR_REFUSED,
                    "the sandbox has no ports of its own: use a provider that has private_loopback");
    if (keeper->gate && gate_is_host_port(keeper->gate, (uint16_t)port))
        return fail(error, CORDON_ERROR_REFUSED, "port %u leads out of the sandbox, to the host's: use another", port);
    if (!keeper->evidence.takes_connects)
        return fail(error, CORDON_ERROR_REFUSED,
                    "Cordon inside the sandbox is too old to connect to a port: build its image again");
    if (keeper->ports && keeper->ports->count >= PORT_CONNECTIONS_MAX)
        return fail(error, CORDON_ERROR_LIMIT, "%d connections into the sandbox are open, which is the limit",
                    PORT_CONNECTIONS_MAX);
    return 0;
}

int port_connections_open(struct keeper *keeper, struct port_request *request, uint32_t port, int socket,
                          cordon_error *error)
{
    AUTO_CLOSE int outside = socket;
    int status = check_port(keeper, port, error);
    if (status < 0)
        return status;
    if (!keeper->ports && !(keeper->ports = calloc(1, sizeof(*keeper->ports))))
        return fail_memory(error);
    struct port_connections *table = keeper->ports;
    struct port_connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return fail_memory(error);
    table->pool.loop = keeper->loop;
    *connection = (struct port_connection){
        .next = table->first,
        .table = table,
        .request = request,
        .id = ++table->last_id,
        .port = port,
        .outside = take_fd(&outside),
        .inside = -1,
        .relay = { .done = on_relay_done, .owner = connection },
    };
    table->first = request->connection = connection;
    table->count++;
    channel_post_number(keeper->channel, GATE_CONNECT, connection->id, port);
    return 0;
}

void port_connections_leave(struct port_request *request)
{
    struct port_connection *connection = request->connection;
    if (!connection)
        return;
    if (connection->inside < 0)
        drop(connection);
    else
        connection->request = NULL;
    request->connection = NULL;
}

static int start_relay(struct port_connection *connection, cordon_error *error)
{
    if (connection->inside < 0) {
        error_set(error, CORDON_ERROR_UNAVAILABLE, "nothing in the sandbox listens on port %u", connection->port);
        error->system_errno = ECONNREFUSED;
        return -CORDON_ERROR_UNAVAILABLE;
    }
    if (socket_relay_start(&connection->relay, &connection->table->pool, connection->inside, connection->outside,
                           NULL) < 0)
        return fail_errno(error, "relay a connection to port %u", connection->port);
    return 0;
}

void port_connections_deliver(struct keeper *keeper, struct message *message)
{
    struct port_connection *connection = keeper->ports ? keeper->ports->first : NULL;
    while (connection && (connection->id != message->id || connection->inside >= 0))
        connection = connection->next;
    if (connection)
        connection->inside = message_take_fd(message, 0);
    message_discard_fds(message);
    if (!connection)
        return;
    cordon_error cause;
    if (start_relay(connection, &cause) < 0)
        fail_to_dial(connection, &cause);
    else
        connection->request->dialled(connection->request->owner, NULL);
}

bool port_connections_exist(const struct keeper *keeper)
{
    return keeper->ports && keeper->ports->first;
}

void port_connections_close(struct keeper *keeper)
{
    cordon_error cause;
    error_set(&cause, CORDON_ERROR_GONE, "the sandbox has ended");
    while (port_connections_exist(keeper)) {
        if (keeper->ports->first->inside < 0)
            fail_to_dial(keeper->ports->first, &cause);
        else
            on_relay_done(keeper->ports->first, false);
    }
    if (keeper->ports)
        socket_relay_pool_close(&keeper->ports->pool);
    free(take_pointer(&keeper->ports));
}
