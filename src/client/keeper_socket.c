#include "client/keeper_socket.h"

#include "base/scope.h"
#include "os/cancel.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/wait.h"

#include <signal.h>
#include <string.h>

enum { INSPECT_TIMEOUT_MS = 5000, CLOSE_TIMEOUT_MS = 5000 };

/* The pid is known to be the keeper's still if its end of the socket is open after the handle was opened. */
void keeper_socket_signal(int socket, int signal_number)
{
    struct socket_peer peer;
    if (socket_get_peer(socket, &peer) < 0 || peer.pid <= 0 || peer.pid == getpid())
        return;
    AUTO_CLOSE int keeper = process_open(peer.pid);
    if (keeper >= 0 && !wait_ready(socket, socket_peer_closed, 0))
        process_signal(keeper, signal_number);
}

void keeper_socket_continue_if_silent(int socket)
{
    if (!wait_ready(socket, POLLIN, KEEPER_STOPPED_AFTER_MS))
        keeper_socket_signal(socket, SIGCONT);
}

static void show_progress(const cordon_sandbox *sandbox, struct cursor *body)
{
    uint64_t done = cursor_u64(body);
    uint64_t total = cursor_u64(body);
    if (sandbox->copy_progress && done <= total)
        sandbox->copy_progress(done, total);
}

static int receive(const cordon_sandbox *sandbox, int socket, int timeout_ms, struct message *message,
                   struct buffer *storage, cordon_error *error)
{
    int status = timeout_ms < 0 ? cancel_wait(socket, POLLIN, -1, error) : 0;
    if (status == 0)
        status = message_receive(socket, message, storage, timeout_ms, error);
    if (status == -CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_GONE, "the sandbox's supervisor process ended before it answered");
    if (status == -CORDON_ERROR_TIMEOUT)
        return fail(error, CORDON_ERROR_TIMEOUT, "sandbox %s did not answer within %d s", sandbox->id,
                    timeout_ms / 1000);
    return status;
}

int keeper_socket_await(const cordon_sandbox *sandbox, int socket, int timeout_ms, char **reply, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    for (;;) {
        AUTO(message_close_fds) struct message message = { 0 };
        int status = receive(sandbox, socket, timeout_ms, &message, &storage, error);
        if (status < 0)
            return status;
        if (message.type == SANDBOX_FAILED)
            return message_get_error(&message.body, error);
        if (message.type == SANDBOX_PROGRESS) {
            show_progress(sandbox, &message.body);
            continue;
        }
        const char *text = cursor_string(&message.body);
        if (message.body.failed || (message.type != SANDBOX_DONE && message.type != SANDBOX_NOTICE))
            return fail(error, CORDON_ERROR_PROTOCOL, "the sandbox's supervisor process sent a message of type %u",
                        message.type);
        if (message.type == SANDBOX_DONE)
            return reply && !(*reply = strdup(text)) ? fail_memory(error) : 0;
        if (text[0] && sandbox->notice)
            sandbox->notice(text);
    }
}

int keeper_socket_request(const cordon_sandbox *sandbox, int socket, uint16_t type, const struct buffer *body,
                          char **reply, cordon_error *error)
{
    int status = message_send(socket, &(struct message){ .type = type }, body, KEEPER_REPLY_TIMEOUT_MS, error);
    /* A keeper that has closed the connection may have said why. */
    if (status < 0 && status != -CORDON_ERROR_GONE)
        return status;
    if (type != SANDBOX_INSPECT) /* which must show a stopped keeper as unreachable */
        keeper_socket_continue_if_silent(socket);
    return keeper_socket_await(sandbox, socket, type == SANDBOX_INSPECT ? INSPECT_TIMEOUT_MS : KEEPER_REPLY_TIMEOUT_MS,
                               reply, error);
}

void keeper_socket_await_close(int socket)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    message_receive(socket, &message, &storage, CLOSE_TIMEOUT_MS, NULL);
}
