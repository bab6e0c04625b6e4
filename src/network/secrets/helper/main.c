/* cordon-tls: holds one sandbox's secrets, and serves its connections to their hosts. See network/injector.h.
 *
 * It runs outside the sandbox with no privileges, and ends when the gate closes its socket. */
#include "base/scope.h"
#include "base/text.h"
#include "network/secrets/helper/certificates.h"
#include "network/secrets/helper/connection.h"
#include "network/secrets/helper/warning.h"
#include "network/secrets/messages.h"
#include "os/file.h"
#include "os/hardening.h"
#include "os/helper.h"
#include "os/thread.h"
#include "os/wait.h"
#include "protocol/message.h"

#include <signal.h>
#include <stdatomic.h>

/* The relay copies through 256 KiB of its stack. */
enum { STACK_BYTES = 1024 * 1024, FINISH_WAITS = 1000, FINISH_WAIT_US = 1000 };

static struct secret secrets[SECRET_MAX_COUNT];
static size_t secret_count;
static atomic_size_t connection_count;

static bool add_secret(struct cursor *body)
{
    if (secret_count == SECRET_MAX_COUNT)
        return false;
    struct secret *secret = &secrets[secret_count++];
    text_print(secret->name, sizeof(secret->name), "%s", cursor_string(body));
    secret->value = strdup(cursor_string(body));
    secret->placeholder = strdup(cursor_string(body));
    return secret->value && secret->placeholder && !body->failed;
}

static void free_connection(struct connection *connection)
{
    peer_close(&connection->client);
    peer_close(&connection->server);
    strings_free(&connection->origin.headers);
    free(connection);
    connection_count--;
}

static void *run_connection(void *connection)
{
    connection_serve(connection);
    free_connection(connection);
    return NULL;
}

static bool read_connection(struct connection *connection, struct message *message)
{
    struct http_origin *origin = &connection->origin;
    struct cursor *body = &message->body;
    connection->client.socket = message_take_fd(message, 0);
    connection->server.socket = message_take_fd(message, 1);
    text_print(origin->host, sizeof(origin->host), "%s", cursor_string(body));
    origin->port = cursor_u16(body);
    connection->is_plain = cursor_u8(body);
    cursor_strings(body, &origin->headers);
    while (body->left && body->at[0] < secret_count && origin->secret_count < SECRET_MAX_COUNT)
        origin->secrets[origin->secret_count++] = &secrets[cursor_u8(body)];
    return !body->failed && !body->left && set_nonblocking(connection->client.socket) == 0 &&
           set_nonblocking(connection->server.socket) == 0;
}

static void start_connection(struct message *message)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    cordon_error error = { .message = "too many files are open" };
    pthread_t thread;
    if (!connection)
        return;
    connection_count++;
    if (read_connection(connection, message) &&
        thread_start(&thread, STACK_BYTES, run_connection, connection, &error) == 0) {
        pthread_detach(thread);
        return;
    }
    warning_send("a connection to %s was refused: %s", connection->origin.host, error.message);
    free_connection(connection);
}

static bool serve_message(void)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    if (message_receive(HELPER_SOCKET_FD, &message, &storage, -1, NULL) < 0)
        return false;
    switch (message.type) {
    case TLS_AUTHORITY:
        return certificates_set_authority(&message.body);
    case TLS_TRUST:
        return certificates_set_trust(&message.body);
    case TLS_SERVER_TRUST:
        return certificates_add_server_trust(&message.body);
    case TLS_SECRET:
        return add_secret(&message.body);
    case TLS_CONNECTION:
        start_connection(&message);
        return true;
    default:
        return false;
    }
}

int tls_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    (void)signal(SIGPIPE, SIG_IGN);
    hardening_drop_privileges(HARDEN_ALL);
    hardening_filter_system_calls();
    while (serve_message())
        continue;
    /* A command may have ended straight after its last request. */
    for (int waits = 0; connection_count && waits < FINISH_WAITS; waits++)
        wait_us(FINISH_WAIT_US);
    /* OpenSSL's exit handler would pull its state from under the threads. */
    _exit(0);
}
