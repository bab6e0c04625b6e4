#include "network/revocation.h"

static bool server_name_is_allowed(const struct gate_context *context, const struct gate_connection *connection)
{
    struct verdict verdict;
    return !connection->server_name[0] ||
           gate_context_judge_server(context, connection->server_name, connection->port, &verdict);
}

/* Which of a name's addresses a connection has reached is not kept, so it ends if it might be the revoked one. */
static bool addresses_are_allowed(const struct host_rules *rules, const struct gate_connection *connection)
{
    struct verdict verdict;
    for (size_t i = 0; i < connection->address_count; i++)
        if (!verdict_for_resolved(rules, connection->name, &connection->addresses[i], connection->port, &verdict))
            return false;
    return true;
}

size_t revocation_end_connections(struct gate_connections *connections)
{
    const struct gate_context *context = connections->context;
    struct verdict verdict;
    size_t count = 0;
    for (struct gate_connection *next, *connection = connections->first; connection; connection = next) {
        next = connection->next;
        if (connection->direction != CONNECTION_OUTBOUND || connection->is_held ||
            (gate_context_judge(context, connection->name, &connection->dialled, &verdict) &&
             server_name_is_allowed(context, connection) && addresses_are_allowed(&context->rules, connection)))
            continue;
        gate_connection_close(connection, true);
        count++;
    }
    return count;
}
