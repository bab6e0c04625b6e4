#include "network/secrets/helper/connection.h"

#include "base/scope.h"
#include "network/secrets/helper/certificates.h"
#include "network/secrets/helper/warning.h"
#include "network/secrets/http/rewriter.h"
#include "network/socket_relay.h"
#include "os/socket_options.h"
#include "os/wait.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

enum { RECORD_BYTES = 16 * 1024, TLS_HANDSHAKE_RECORD = 0x16, PAUSE_MS = 10, LINGER_MS = 1000, LINGER_RECORDS = 1024 };

/* Neither side is read while the other has yet to take what came before. */
static bool move_requests(struct connection *connection, struct rewriter *rewriter)
{
    char bytes[RECORD_BYTES];
    struct peer *client = &connection->client;
    bool moved = peer_send(&connection->server, &rewriter->to_server);
    if (rewriter->to_server.size || rewriter->unread.size || rewriter->is_done)
        return moved;
    size_t size = client->has_ended ? 0 : peer_receive(client, bytes, sizeof(bytes));
    if (size)
        rewriter_from_client(rewriter, bytes, size);
    else if (client->has_ended)
        peer_shut(&connection->server, !client->has_failed);
    return moved || size;
}

static bool move_responses(struct connection *connection, struct rewriter *rewriter)
{
    char bytes[RECORD_BYTES];
    struct peer *server = &connection->server;
    bool moved = peer_send(&connection->client, &rewriter->to_client);
    if (rewriter->to_client.size || rewriter->is_done)
        return moved;
    size_t size = peer_receive(server, bytes, rewriter_server_step(rewriter, sizeof(bytes)));
    if (size)
        rewriter_from_server(rewriter, bytes, size);
    else if (server->has_ended)
        rewriter_server_closed(rewriter, !server->has_failed);
    return moved || size || server->has_ended;
}

/* Before the client can have heard of it, so that the warning is there when the command ends. */
static void warn_of_findings(const struct connection *connection, struct rewriter *rewriter, bool *told_of_echo)
{
    if (rewriter->fault[0])
        warning_send("%s", rewriter->fault);
    rewriter->fault[0] = '\0';
    if (rewriter->redactor.found && !*told_of_echo)
        warning_send("%s sent the secret %s back, which was masked", connection->origin.host, rewriter->redactor.found);
    *told_of_echo = rewriter->redactor.found;
}

/* False once the gate has closed the connection, and all that the client sent has gone out or cannot. */
static bool await(struct connection *connection, struct rewriter *rewriter)
{
    const struct peer *client = &connection->client;
    const struct peer *server = &connection->server;
    struct pollfd waits[] = { { client->socket, client->awaited, 0 },
                              { server->awaited ? server->socket : -1, server->awaited, 0 } };
    int ready = wait_any(waits, COUNT_OF(waits), rewriter_awaits_pause(rewriter) ? PAUSE_MS : -1);
    if (ready == 0)
        rewriter_server_paused(rewriter);
    if ((waits[0].revents & (POLLHUP | POLLERR)) && !client->awaited && !waits[1].revents)
        return rewriter->to_server.size && wait_any(&waits[1], 1, LINGER_MS) > 0;
    return ready >= 0;
}

/* To close on unread bytes would reset the connection, and the client might lose the end of its answer. */
static void linger(const struct peer *client)
{
    char bytes[RECORD_BYTES];
    for (int count = 0; count < LINGER_RECORDS && wait_ready(client->socket, POLLIN, LINGER_MS) &&
                        recv(client->socket, bytes, sizeof(bytes), 0) > 0;)
        count++;
}

static void rewrite(struct connection *connection)
{
    AUTO(rewriter_close) struct rewriter rewriter;
    struct peer *client = &connection->client;
    bool told_of_echo = false;
    rewriter_open(&rewriter, &connection->origin);
    for (bool goes_on = true; goes_on && !(client->is_shut && (client->has_ended || rewriter.is_done));) {
        client->awaited = connection->server.awaited = 0;
        bool moved = move_requests(connection, &rewriter);
        warn_of_findings(connection, &rewriter, &told_of_echo);
        moved |= move_responses(connection, &rewriter);
        warn_of_findings(connection, &rewriter, &told_of_echo);
        if (rewriter.is_done && !rewriter.to_client.size)
            peer_shut(client, !rewriter.is_cut_short);
        goes_on = moved || (rewriter.is_done && client->is_shut) || await(connection, &rewriter);
    }
    linger(client);
}

static void on_relayed(void *is_over, bool failed)
{
    (void)failed;
    loop_set_flag(is_over);
}

static void relay_unread(const struct connection *connection)
{
    bool is_over = false;
    AUTO(loop_free) struct loop loop = { 0 };
    AUTO(socket_relay_pool_close) struct socket_relay_pool pool = { .loop = &loop };
    AUTO(socket_relay_stop) struct socket_relay relay = { .done = on_relayed, .owner = &is_over };
    int status = socket_relay_start(&relay, &pool, connection->client.socket, connection->server.socket, NULL);
    while (status >= 0 && !is_over)
        status = loop_turn(&loop, NULL);
}

/* The first byte from the client; 0 if the server speaks first, and -1 if the client leaves without a word. */
static int await_first_byte(const struct connection *connection)
{
    struct pollfd waits[] = { { connection->client.socket, POLLIN, 0 }, { connection->server.socket, POLLIN, 0 } };
    unsigned char first = 0;
    if (wait_any(waits, COUNT_OF(waits), -1) < 0 || (waits[0].revents && recv(waits[0].fd, &first, 1, MSG_PEEK) != 1))
        return -1;
    return first;
}

/* The server comes first: a client must not send its request to one that is not believed. */
static bool start_tls(struct connection *connection, const char *target)
{
    const char *host = connection->origin.host;
    const char *failure =
        peer_start_tls(&connection->server, certificates_session_with_server(host, target), connection->client.socket);
    if (failure && wait_ready(connection->client.socket, POLLHUP, 0))
        return false;
    if (failure && connection->server.tls && SSL_get_verify_result(connection->server.tls) != X509_V_OK)
        warning_send("the certificate of %s is not believed, so it gets no secret: %s; for an authority of your own, "
                     "set SSL_CERT_FILE",
                     target, failure);
    else if (failure)
        warning_send("cannot speak TLS to %s, so it gets no secret: %s", target, failure);
    else if ((failure = peer_start_tls(&connection->client, certificates_session_with_client(host), -1)))
        warning_send("a client of %s, which has a secret, broke TLS off: %s; it must trust the authorities in "
                     "$SSL_CERT_FILE inside",
                     target, failure);
    return !failure;
}

void connection_serve(struct connection *connection)
{
    char target[ENDPOINT_TEXT_SIZE];
    endpoint_format(connection->origin.host, connection->origin.port, target);
    (void)socket_set_option(connection->server.socket, IPPROTO_TCP, TCP_NODELAY, 1);
    int first = connection->is_plain ? 0 : await_first_byte(connection);
    if (connection->is_plain || (first == TLS_HANDSHAKE_RECORD && start_tls(connection, target))) {
        rewrite(connection);
    } else if (first >= 0 && first != TLS_HANDSHAKE_RECORD) {
        if (first)
            warning_send("a connection to %s got no secret, since it is not HTTPS", target);
        relay_unread(connection);
    }
}
