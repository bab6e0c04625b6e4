#include "sandbox/supervisor/listener.h"

#include "base/scope.h"
#include "os/socket.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/deferral.h"
#include "sandbox/supervisor/detached.h"
#include "sandbox/supervisor/input_feed.h"
#include "sandbox/supervisor/requests.h"
#include "sandbox/supervisor/snapshot_requests.h"

#include <sys/socket.h>

enum { MAX_CONNECTIONS = 2048 };

static void on_broken(void *owner, const cordon_error *cause)
{
    struct connection *connection = owner;
    struct supervisor *supervisor = connection->supervisor;
    struct connection **link = &supervisor->connections;
    (void)cause;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    supervisor->connection_count--;
    if (connection->purpose == PURPOSE_TETHER)
        supervisor_end(supervisor, STATE_DESTROYING, ACTOR_AUTOMATION, NULL);
    if (connection == supervisor->creator) {
        supervisor->creator = NULL;
        supervisor_end(supervisor, STATE_FAILED, ACTOR_AUTOMATION, "its creator left before it was ready");
    }
    if (connection->purpose == PURPOSE_FILES)
        deadline_note_use(supervisor);
    caller_leave(&connection->caller);
    detached_remove_reader(connection);
    input_feed_stop(&connection->feed);
    deferral_cancel(connection);
    allow_list_cancel(&connection->change);
    snapshot_requests_leave(connection);
    port_connections_leave(&connection->port);
    channel_close(connection->channel);
    free(connection);
    heap_follow_burst(&supervisor->burst, supervisor->connection_count);
    listener_resume(supervisor);
}

static void on_drained(void *owner)
{
    detached_resume_reader(owner);
}

struct connection *listener_add_connection(struct supervisor *supervisor, int socket, cordon_error *error)
{
    static const struct channel_handler handler = { .message = requests_handle,
                                                    .broken = on_broken,
                                                    .drained = on_drained };
    AUTO_FREE struct connection *connection = malloc(sizeof(*connection));
    if (!connection) {
        close(socket);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    struct channel *channel = channel_open(&supervisor->loop, socket, &handler, connection, error);
    if (!channel)
        return NULL;
    *connection = (struct connection){
        .next = supervisor->connections,
        .supervisor = supervisor,
        .channel = channel,
        .socket = socket,
        .caller = { .channel = channel },
        .feed = { .fd = -1 },
    };
    supervisor->connections = connection;
    supervisor->connection_count++;
    heap_follow_burst(&supervisor->burst, supervisor->connection_count);
    return take_pointer(&connection);
}

/* The folder's mode already keeps others out, but not root, nor anyone who was handed a descriptor. */
static bool is_owner(int socket)
{
    struct socket_peer peer;
    return socket_get_peer(socket, &peer) == 0 && peer.uid == geteuid();
}

static void on_connect(void *owner, short revents)
{
    struct supervisor *supervisor = owner;
    (void)revents;
    AUTO_CLOSE int socket = accept4(supervisor->listener, NULL, NULL, SOCK_CLOEXEC);
    bool exhausted = socket < 0 && errno == EMFILE && supervisor->connections;
    if (socket >= 0 && is_owner(socket))
        listener_add_connection(supervisor, take_fd(&socket), NULL);
    /* The rest wait in the socket's queue until a connection ends. */
    if (exhausted || supervisor->connection_count >= MAX_CONNECTIONS)
        watch_stop(&supervisor->listener_watch);
}

void listener_resume(struct supervisor *supervisor)
{
    supervisor->listener_watch.ready = on_connect;
    supervisor->listener_watch.owner = supervisor;
    watch_set(&supervisor->loop, &supervisor->listener_watch, supervisor->listener,
              supervisor->listener < 0 ? 0 : POLLIN);
}
