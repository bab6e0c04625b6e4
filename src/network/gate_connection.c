#include "base/scope.h"
#include "network/gate_state.h"
#include "os/discard.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

/* Left to the rest of the process. Without one to spare, a message's descriptor would be lost, and the sandbox too. */
enum { SPARE_DESCRIPTORS = 64 };
enum { GATHER_MS = 10 };

/* A new descriptor is the lowest free one, so its number tells how many are in use. */
bool gate_has_descriptors(struct gate *gate, int newest)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)newest + SPARE_DESCRIPTORS <= limit.rlim_cur)
        return true;
    gate_trouble(gate, "a connection was refused: Cordon is near its limit of %llu open files (ulimit -n)",
                 (unsigned long long)limit.rlim_cur);
    return false;
}

static bool has_room(struct gate *gate, int fd)
{
    if (gate->connection_count < GATE_MAX_CONNECTIONS)
        return gate_has_descriptors(gate, fd);
    gate_trouble(gate, "a connection was refused: a sandbox may have %d at once", GATE_MAX_CONNECTIONS);
    return false;
}

void gate_discard_spent(void *owner)
{
    struct gate *gate = owner;
    timer_stop(&gate->disposal);
    discard_fds(gate->spent, gate->spent_count);
    gate->spent_count = 0;
}

/* The peer hears of an orderly end at once, and of a failure when the socket is closed, at the end of this turn. */
void gate_spend(struct gate *gate, int inside, bool failed)
{
    if (inside < 0)
        return;
    if (failed)
        socket_doom(inside);
    else
        shutdown(inside, SHUT_WR);
    gate->spent[gate->spent_count++] = inside;
    if (gate->spent_count == MAX_SPENT_SOCKETS)
        gate_discard_spent(gate);
    else if (failed || gate->spent_count == 1)
        timer_start(gate->loop, &gate->disposal, failed ? 0 : GATHER_MS);
}

static void on_relayed(void *owner, bool failed)
{
    gate_connection_close(owner, failed);
}

static void on_spliced(void *owner, const struct splicer_report *report)
{
    struct connection *connection = owner;
    connection->gate->relays.bytes_moved += report->bytes_moved;
    connection->spliced_out = report->outward_ended;
    if (report->done)
        gate_connection_close(connection, report->failed);
}

/* Behind a tunnel's stand-in, this process copies every byte in any case. */
static void on_busy(void *owner)
{
    struct connection *connection = owner;
    struct gate *gate = connection->gate;
    if (gate->splicer_count == MAX_SPLICERS || socket_option(connection->inside, SO_DOMAIN) == AF_UNIX ||
        !splicer_start(&connection->splicer, gate->loop, connection->inside, connection->outside))
        return;
    gate->splicer_count++;
    relay_stop(&connection->relay);
}

static void on_deadline(void *owner)
{
    struct connection *connection = owner;
    gate_trouble(connection->gate, "a connection to port %u was given up after %d s", connection->port,
                 CONNECT_TIMEOUT_MS / 1000);
    gate_connection_close(connection, true);
}

static struct connection *add_connection(struct gate *gate, int newest)
{
    struct connection *connection = has_room(gate, newest) ? malloc(sizeof(*connection)) : NULL;
    if (!connection)
        return NULL;
    *connection = (struct connection){
        .gate = gate,
        .next = gate->connections,
        .link = &gate->connections,
        .inside = -1,
        .outside = -1,
        .reserved = -1,
        .deadline = { .due = on_deadline, .owner = connection },
        .relay = { .done = on_relayed, .busy = on_busy, .owner = connection },
        .splicer = { .reported = on_spliced, .owner = connection },
    };
    if (connection->next)
        connection->next->link = &connection->next;
    gate->connections = connection;
    gate->connection_count++;
    timer_start(gate->loop, &connection->deadline, CONNECT_TIMEOUT_MS);
    return connection;
}

struct connection *gate_connection_open(struct gate *gate, int inside, int outside)
{
    struct connection *connection = add_connection(gate, inside >= 0 ? inside : outside);
    if (!connection) {
        gate_spend(gate, inside, true);
        socket_reset(&outside);
        return NULL;
    }
    connection->inside = inside;
    connection->outside = outside;
    return connection;
}

static void refuse_client(struct gate *gate, uint32_t reach_id)
{
    if (gate->channel)
        channel_post_number(gate->channel, GATE_REACHED, reach_id, false);
}

struct connection *gate_connection_reserve(struct gate *gate, uint32_t reach_id)
{
    AUTO_CLOSE int reserved = eventfd(0, EFD_CLOEXEC);
    struct connection *connection = reserved < 0 ? NULL : add_connection(gate, reserved);
    if (!connection) {
        refuse_client(gate, reach_id);
        return NULL;
    }
    connection->reach_id = reach_id;
    connection->reserved = take_fd(&reserved);
    return connection;
}

void gate_connection_relay(struct connection *connection, struct buffer *greeting)
{
    timer_stop(&connection->deadline);
    if (relay_start(&connection->relay, &connection->gate->relays, connection->inside, connection->outside, greeting) <
        0)
        gate_connection_close(connection, true);
}

bool gate_connection_is_drained(const struct connection *connection)
{
    return connection->relay.outward.ended || connection->spliced_out;
}

void gate_connection_close(struct connection *connection, bool failed)
{
    timer_stop(&connection->deadline);
    connection->gate->splicer_count -= connection->splicer.pid != 0;
    splicer_stop(&connection->splicer);
    relay_stop(&connection->relay);
    outbound_free(connection->outbound);
    if (connection->reach_id)
        refuse_client(connection->gate, connection->reach_id);
    close_fd(&connection->reserved);
    gate_spend(connection->gate, connection->inside, failed);
    (failed ? socket_reset : close_fd)(&connection->outside);
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    connection->gate->connection_count--;
    free(connection);
}
