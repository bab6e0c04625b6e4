/* cordon-sockets: see network/unix/forwarder.h. Each connection has threads of its own, so that a client or server
 * which stalls holds up no other. The main thread only accepts, and so always sees its keeper go. */
#include "base/scope.h"
#include "base/text.h"
#include "network/unix/agent_filter.h"
#include "network/unix/forwarder.h"
#include "network/unix/stream.h"
#include "os/clock.h"
#include "os/discard.h"
#include "os/hardening.h"
#include "os/socket_file.h"
#include "os/thread.h"
#include "os/wait.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* Further clients wait in the listener's queue. The agent's are fewer, as each may have a whole message held. */
enum { MAX_CONNECTIONS = 1024, MAX_AGENT_CONNECTIONS = 64, PAUSE_MS = 10, DRAIN_PAUSE_US = 100 };

struct route {
    const char *server; /* "" for `pinned` */
    int listener, pinned;
    bool is_ssh_agent;
    atomic_uint connection_count;
};

struct connection {
    struct route *route;
    int client;
};

static struct route routes[FORWARDER_MAX_SOCKETS];
static size_t route_count;
static atomic_uint connection_count;

static int connect_to_server(const struct route *route)
{
    if (!route->server[0])
        return socket_file_connect(route->pinned, SOCK_STREAM);
    AUTO_CLOSE int file = socket_file_open(route->server);
    return file < 0 ? -1 : socket_file_connect(file, SOCK_STREAM);
}

static void finish(struct connection *connection)
{
    connection->route->connection_count--;
    connection_count--;
    free(connection);
}

static void *serve(void *argument)
{
    struct connection *connection = argument;
    int server = connect_to_server(connection->route);
    if (server >= 0)
        (connection->route->is_ssh_agent ? agent_filter_serve : stream_join)(connection->client, server);
    close_fd(&server);
    close(connection->client);
    finish(connection);
    return NULL;
}

static bool has_room(const struct route *route)
{
    return connection_count < MAX_CONNECTIONS &&
           (!route->is_ssh_agent || route->connection_count < MAX_AGENT_CONNECTIONS);
}

static bool accept_client(struct route *route)
{
    AUTO_FREE struct connection *connection = has_room(route) ? malloc(sizeof(*connection)) : NULL;
    int client = connection ? accept4(route->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    pthread_t thread;
    if (client < 0)
        return false;
    *connection = (struct connection){ route, client };
    route->connection_count++;
    connection_count++;
    struct connection *taken = take_pointer(&connection);
    if (thread_start(&thread, STREAM_THREAD_STACK_BYTES, serve, taken, NULL) == 0) {
        pthread_detach(thread);
        return true;
    }
    discard_socket(&client);
    finish(taken);
    return false;
}

static void serve_until_keeper_goes(void)
{
    struct pollfd waits[1 + FORWARDER_MAX_SOCKETS] = { { .fd = HELPER_SOCKET_FD, .events = POLLIN } };
    for (size_t i = 0; i < route_count; i++)
        waits[1 + i] = (struct pollfd){ .fd = routes[i].listener, .events = POLLIN };
    while (wait_any(waits, 1 + route_count, -1) > 0 && !waits[0].revents) {
        bool accepted = false;
        for (size_t i = 0; i < route_count; i++)
            accepted |= waits[1 + i].revents && accept_client(&routes[i]);
        if (!accepted)
            wait_ready(HELPER_SOCKET_FD, POLLIN, PAUSE_MS);
    }
}

/* A client may have connected, written and exited before it was even accepted. */
static void drain(void)
{
    for (uint64_t end_ms = clock_now_ms() + FORWARDER_DRAIN_MS; clock_now_ms() < end_ms; wait_us(DRAIN_PAUSE_US)) {
        bool is_busy = connection_count > 0;
        for (size_t i = 0; i < route_count; i++)
            is_busy |= accept_client(&routes[i]);
        if (!is_busy)
            return;
    }
}

int sockets_main(int argc, char **argv)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    /* Root reaches another user's socket as it would outside. */
    hardening_drop_privileges(HARDEN_FOR_KEEPER);
    hardening_filter_system_calls();
    for (int at = 1; at + 1 < argc && route_count < FORWARDER_MAX_SOCKETS; at += 2) {
        struct route *route = &routes[route_count++];
        route->is_ssh_agent = !text_equal(argv[at], FORWARDER_STREAM);
        route->server = argv[at + 1];
        route->listener = FORWARDER_FIRST_FD + at - 1;
        route->pinned = route->listener + 1;
    }
    serve_until_keeper_goes();
    drain();
    return 0;
}
