#include "sandbox/supervisor/deferral.h"

#include "base/scope.h"

#include <sys/socket.h>

static void replay(void *owner)
{
    struct connection *connection = owner;
    struct deferred_request request = connection->deferred;
    cordon_error cause;
    connection->deferred = (struct deferred_request){ 0 };
    request.message.body = cursor_over(request.body.data, request.body.size);
    channel_pause(connection->channel, false);
    if (request.handle(connection, &request.message, &cause) < 0)
        shutdown(connection->socket, SHUT_RDWR); /* which breaks the channel, as any failed message does */
    message_close_fds(&request.message);
    buffer_free(&request.body);
}

int deferral_add(struct connection *connection, struct message *message,
                 int (*handle)(void *connection, struct message *message, cordon_error *error), cordon_error *error)
{
    struct deferred_request *request = &connection->deferred;
    if (request->handle)
        return fail(error, CORDON_ERROR_PROTOCOL, "a request came before the last was answered");
    *request =
        (struct deferred_request){ *message, .replay = { .due = replay, .owner = connection }, .handle = handle };
    for (size_t i = 0; i < message->fd_count; i++)
        request->message.fds[i] = message_take_fd(message, i);
    buffer_add(&request->body, message->body.at, message->body.left);
    channel_pause(connection->channel, true);
    return request->body.failed ? fail_memory(error) : 0;
}

void deferral_replay_all(struct supervisor *supervisor)
{
    for (struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection->deferred.handle)
            timer_start(&supervisor->loop, &connection->deferred.replay, 0);
}

void deferral_cancel(struct connection *connection)
{
    timer_stop(&connection->deferred.replay);
    message_close_fds(&connection->deferred.message);
    buffer_free(&connection->deferred.body);
}
