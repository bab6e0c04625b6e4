#include "sandbox/supervisor/port_requests.h"

#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/supervisor.h"

#include <sys/socket.h>

static void on_dialled(void *connection, const cordon_error *failure)
{
    if (failure)
        connection_fail(connection, failure);
    else
        connection_done(connection, NULL);
}

static void on_ended(void *owner)
{
    const struct connection *connection = owner;
    shutdown(connection->socket, SHUT_RDWR);
}

int port_requests_serve(struct connection *connection, struct message *message, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    uint32_t port = cursor_u32(&message->body);
    if (message->fd_count != 1 || connection->port.connection)
        return fail(error, CORDON_ERROR_PROTOCOL, "a connection to a port takes one socket, and a request of its own");
    int status = supervisor_check_running(supervisor, error);
    if (status < 0)
        return status;
    deadline_note_use(supervisor);
    connection->port = (struct port_request){ .dialled = on_dialled, .ended = on_ended, .owner = connection };
    return port_connections_open(supervisor->keeper, &connection->port, port, message_take_fd(message, 0), error);
}
