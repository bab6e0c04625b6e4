/* cordon_sandbox_connect. The keeper gets the other end of the socket that is returned. */
#include "base/scope.h"
#include "client/keeper_socket.h"
#include "client/sandbox_connection.h"

#include <sys/socket.h>

int cordon_sandbox_connect(cordon_sandbox *sandbox, unsigned port, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct message request = { .type = SANDBOX_CONNECT };
    int ends[2];
    AUTO_CLOSE int keeper = sandbox_connect(sandbox, error);
    if (keeper < 0)
        return keeper;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for a connection to port %u", port);
    AUTO_CLOSE int own = ends[0];
    message_add_fd(&request, ends[1]);
    buffer_put_u32(&body, port);
    int status = message_send(keeper, &request, &body, KEEPER_REPLY_TIMEOUT_MS, error);
    /* A keeper that has closed the connection may have said why. */
    if (status < 0 && status != -CORDON_ERROR_GONE)
        return status;
    keeper_socket_continue_if_silent(keeper);
    status = keeper_socket_await(sandbox, keeper, KEEPER_REPLY_TIMEOUT_MS, NULL, error);
    return status < 0 ? status : take_fd(&own);
}
