#include "network/gate_connection.h"

#include "base/scope.h"
#include "os/discard.h"
#include "os/socket_options.h"
#include "os/wakeup.h"
#include "protocol/gate.h"

#include <sys/resource.h>

/* Left to the rest of the process. Without one to spare, a message's descriptor would be lost, and the sandbox too. */
enum { SPARE_DESCRIPTORS = 64 };
enum { CONNECT_TIMEOUT_MS = 60 * 1000, DISCARD_DELAY_MS = 10, MAX_SPLICERS = 8 };

/* A new descriptor is the lowest free one, so its number tells how many are in use. */
static bool has_spare_descriptors(const struct gate_connections *table, int newest)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)newest + SPARE_DESCRIPTORS <= limit.rlim_cur)
        return true;
    gate_context_warn(table->context,
                      "a connection was refused: Cordon is near its limit of %llu open files (ulimit -n)",
                      (unsigned long long)limit.rlim_cur);
    return false;
}

bool gate_connection_may_keep(const struct gate_connection *connection, int newest)
{
    return has_spare_descriptors(connection->table, newest);
}

static bool has_room(const struct gate_connections *table, int newest)
{
    if (table->count < GATE_MAX_CONNECTIONS)
        return has_spare_descriptors(table, newest);
    gate_context_warn(table->context, "a connection was refused: a sandbox may have %d at once", GATE_MAX_CONNECTIONS);
    return false;
}

static void close_discarded(void *owner)
{
    struct gate_connections *table = owner;
    timer_stop(&table->discard_timer);
    discard_fds(table->discarded, table->discarded_count);
    table->discarded_count = 0;
}

/* Closing a socket that the guest has held could block, so these are gathered for os/discard.h. The peer hears of an
 * orderly end at once, and of a failure when the socket is closed, at the end of this turn. */
static void discard(struct gate_connections *table, int inside, bool failed)
{
    if (inside < 0)
        return;
    if (failed)
        socket_reset_on_close(inside);
    else
        shutdown(inside, SHUT_WR);
    table->discarded[table->discarded_count++] = inside;
    if (table->discarded_count == CONNECTION_MAX_DISCARDED)
        close_discarded(table);
    else if (failed || table->discarded_count == 1)
        timer_start(table->context->loop, &table->discard_timer, failed ? 0 : DISCARD_DELAY_MS);
}

static void on_relayed(void *owner, bool failed)
{
    gate_connection_close(owner, failed);
}

static void on_spliced(void *owner, const struct splicer_report *report)
{
    struct gate_connection *connection = owner;
    connection->table->relays.bytes_moved += report->bytes_moved;
    connection->spliced_out = report->outward_ended;
    if (report->done)
        gate_connection_close(connection, report->failed);
}

/* A Unix socket comes from a tunnel, for which this process copies every byte in any case. */
static void on_busy(void *owner)
{
    struct gate_connection *connection = owner;
    struct gate_connections *table = connection->table;
    if (table->splicer_count == MAX_SPLICERS ||
        socket_get_option(connection->inside, SOL_SOCKET, SO_DOMAIN) == AF_UNIX ||
        !splicer_start(&connection->splicer, table->context->loop, connection->inside, connection->outside))
        return;
    table->splicer_count++;
    socket_relay_stop(&connection->relay);
}

static void on_deadline(void *owner)
{
    struct gate_connection *connection = owner;
    gate_context_warn(connection->table->context, "a connection to port %u was given up after %d s", connection->port,
                      CONNECT_TIMEOUT_MS / 1000);
    gate_connection_close(connection, true);
}

static struct gate_connection *add_connection(struct gate_connections *table, enum gate_connection_direction direction,
                                              int newest)
{
    struct gate_connection *connection = has_room(table, newest) ? malloc(sizeof(*connection)) : NULL;
    if (!connection)
        return NULL;
    *connection = (struct gate_connection){
        .table = table,
        .direction = direction,
        .inside = -1,
        .outside = -1,
        .relay = { .done = on_relayed, .busy = on_busy, .owner = connection },
        .next = table->first,
        .link = &table->first,
        .placeholder = -1,
        .deadline = { .due = on_deadline, .owner = connection },
        .splicer = { .reported = on_spliced, .owner = connection },
    };
    if (connection->next)
        connection->next->link = &connection->next;
    table->first = connection;
    table->count++;
    timer_start(table->context->loop, &connection->deadline, CONNECT_TIMEOUT_MS);
    return connection;
}

struct gate_connection *gate_connection_open(struct gate_connections *table, enum gate_connection_direction direction,
                                             int client)
{
    struct gate_connection *connection = add_connection(table, direction, client);
    if (connection)
        *(direction == CONNECTION_OUTBOUND ? &connection->inside : &connection->outside) = client;
    else if (direction == CONNECTION_OUTBOUND)
        discard(table, client, true);
    else
        socket_reset(&client);
    return connection;
}

static void refuse_client(const struct gate_connections *table, uint32_t id)
{
    if (table->context->channel)
        channel_post_number(table->context->channel, GATE_REACHED, id, false);
}

struct gate_connection *gate_connection_reserve(struct gate_connections *table, uint32_t id)
{
    AUTO_CLOSE int placeholder = wakeup_open();
    struct gate_connection *connection =
        placeholder < 0 ? NULL : add_connection(table, CONNECTION_OUTBOUND, placeholder);
    if (!connection) {
        refuse_client(table, id);
        return NULL;
    }
    connection->awaited_id = id;
    connection->placeholder = take_fd(&placeholder);
    return connection;
}

struct gate_connection *gate_connection_deliver(struct gate_connections *table,
                                                enum gate_connection_direction direction, uint32_t id, int inside)
{
    struct gate_connection *connection = id ? table->first : NULL;
    while (connection && (connection->direction != direction || connection->awaited_id != id))
        connection = connection->next;
    if (!connection) {
        discard(table, inside, true);
        return NULL;
    }
    connection->awaited_id = 0;
    connection->inside = inside;
    close_fd(&connection->placeholder);
    if (inside >= 0)
        return connection;
    gate_connection_close(connection, true);
    return NULL;
}

void gate_connection_hold(struct gate_connection *connection, bool is_held)
{
    if (is_held)
        timer_stop(&connection->deadline);
    else if (connection->is_held)
        timer_start(connection->table->context->loop, &connection->deadline, CONNECT_TIMEOUT_MS);
    connection->is_held = is_held;
}

void gate_connection_relay(struct gate_connection *connection, struct buffer *received)
{
    timer_stop(&connection->deadline);
    connection->cancelled = NULL;
    if (socket_relay_start(&connection->relay, &connection->table->relays, connection->inside, connection->outside,
                           received) < 0)
        gate_connection_close(connection, true);
}

void gate_connection_close(struct gate_connection *connection, bool failed)
{
    struct gate_connections *table = connection->table;
    timer_stop(&connection->deadline);
    table->splicer_count -= connection->splicer.pid != 0;
    splicer_stop(&connection->splicer);
    socket_relay_stop(&connection->relay);
    if (connection->cancelled)
        connection->cancelled(connection->owner);
    if (connection->direction == CONNECTION_OUTBOUND && connection->awaited_id)
        refuse_client(table, connection->awaited_id);
    close_fd(&connection->placeholder);
    discard(table, connection->inside, failed);
    (failed ? socket_reset : close_fd)(&connection->outside);
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    table->count--;
    free(connection);
}

void gate_connections_init(struct gate_connections *table, const struct gate_context *context)
{
    *table = (struct gate_connections){
        .context = context,
        .relays = { .loop = context->loop },
        .discard_timer = { .due = close_discarded, .owner = table },
    };
}

/* Whether the sandbox has ended its side, and all that it sent has been passed on. */
static bool is_drained(const struct gate_connection *connection)
{
    return connection->relay.outward.ended || connection->spliced_out;
}

bool gate_connections_has_unsent_bytes(const struct gate_connections *table)
{
    for (const struct gate_connection *connection = table->first; connection; connection = connection->next)
        if (connection->inside >= 0 && !connection->is_held && !is_drained(connection))
            return true;
    return false;
}

/* A stream that is cut short must not look complete to its reader. */
void gate_connections_close_all(struct gate_connections *table)
{
    for (struct gate_connection *next, *connection = table->first; connection; connection = next) {
        next = connection->next;
        gate_connection_close(connection, !is_drained(connection));
    }
    close_discarded(table);
}
