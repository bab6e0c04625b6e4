#include "network/gate_messages.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/socket.h"
#include "os/socket_options.h"
#include "protocol/error_code.h"
#include "protocol/gate.h"

#include <string.h>

static const char *name_at(const struct gate *gate, const struct address *address)
{
    uint32_t index = address_ipv4(address) - GATE_FIRST_NAME_ADDRESS;
    return index < gate->names.count ? gate->names.items[index] : NULL;
}

/* 0 when there is no address left to give. */
static uint32_t address_for(struct gate *gate, const char *name)
{
    size_t index = 0;
    while (index < gate->names.count && !text_equal(gate->names.items[index], name))
        index++;
    if (index == GATE_MAX_NAMES)
        gate_context_warn(&gate->context, "a look-up was refused: a sandbox may use %d different names",
                          GATE_MAX_NAMES);
    else if (index == gate->names.count)
        strings_add(&gate->names, name);
    return index < gate->names.count ? GATE_FIRST_NAME_ADDRESS + (uint32_t)index : 0;
}

void gate_messages_put_ports(struct buffer *body, const struct ports *ports)
{
    buffer_put_u16(body, (uint16_t)ports->count);
    for (size_t i = 0; i < ports->count; i++)
        buffer_put_u16(body, ports->items[i]);
}

/* Under --ask a name gets its address unjudged, and nothing is looked up: the question comes with a connection. */
static bool may_lead_out(const struct gate *gate, const char *name)
{
    struct verdict verdict;
    if (gate_context_judge(&gate->context, name, &(struct endpoint){ .port = 0 }, &verdict) ||
        (verdict.unlisted && gate->context.rules.asks))
        return true;
    gate_context_deny(&gate->context, &verdict);
    return false;
}

static void ports_to_listen_on(const struct host_rules *rules, const char *name, struct ports *ports)
{
    if (rules->asks)
        *ports = rules->outward_ports;
    else
        host_open_ports(rules, name, ports);
}

static void answer_lookup(struct gate *gate, uint32_t id, const char *asked)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    char name[HOST_NAME_SIZE];
    struct ports ports = { 0 };
    uint32_t address = 0;
    if (host_name_clean(asked, strlen(asked), name) && may_lead_out(gate, name) && (address = address_for(gate, name)))
        ports_to_listen_on(&gate->context.rules, name, &ports);
    buffer_put_u32(&body, address);
    gate_messages_put_ports(&body, &ports);
    channel_post(gate->context.channel, GATE_ANSWER, id, &body);
}

/* A refusal on the sandbox's own loopback is between its own programs. */
void gate_messages_report_refusal(void *owner, const struct endpoint *dialled)
{
    struct gate *gate = owner;
    const char *name = name_at(gate, &dialled->address);
    struct verdict verdict;
    if ((name || !address_is_loopback(&dialled->address)) &&
        !gate_context_judge(&gate->context, name, dialled, &verdict) &&
        !(verdict.unlisted && questions_cover(&gate->questions, verdict.host)))
        gate_context_deny(&gate->context, &verdict);
}

static void report_listen_failure(struct gate *gate, struct cursor *body)
{
    char address[ADDRESS_TEXT_SIZE];
    char target[ENDPOINT_TEXT_SIZE];
    struct endpoint endpoint = endpoint_get(body);
    int cause = error_code_to_errno(cursor_u16(body));
    const char *name = name_at(gate, &endpoint.address);
    endpoint_format(name ? name : address_format(&endpoint.address, address), endpoint.port, target);
    gate_context_warn(&gate->context, "cannot listen for connections to %s inside the sandbox: %s", target,
                      strerror(cause));
}

/* TCP, or a Unix socket that a tunnel of this process has made in its place. A Unix socket of the guest's could bring
 * descriptors. */
static bool is_connection(int fd)
{
    struct socket_peer maker;
    if (socket_get_option(fd, SOL_SOCKET, SO_TYPE) != SOCK_STREAM)
        return false;
    if (socket_get_option(fd, SOL_SOCKET, SO_DOMAIN) != AF_UNIX)
        return socket_get_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
    return socket_get_peer(fd, &maker) == 0 && maker.pid == getpid();
}

static int take_stream(struct message *message, cordon_error *error)
{
    if (!message->fd_count || !is_connection(message->fds[0]))
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox passed something other than a connection");
    return message_take_fd(message, 0);
}

static int take_connection(struct gate *gate, struct message *message, cordon_error *error)
{
    struct endpoint dialled = endpoint_get(&message->body);
    /* To the rules, port 0 would mean any port. */
    if (!dialled.port)
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox passed a connection to no port");
    struct gate_connection *connection;
    if (message->type == GATE_REACH) {
        if (!message->id)
            return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox asked for a connection without an id");
        connection = gate_connection_reserve(&gate->connections, message->id);
    } else {
        int inside = take_stream(message, error);
        if (inside < 0)
            return inside;
        connection = gate_connection_open(&gate->connections, CONNECTION_OUTBOUND, inside);
    }
    if (connection) {
        connection->name = name_at(gate, &dialled.address);
        connection->dialled = dialled;
        questions_admit(&gate->questions, connection);
    }
    return 0;
}

static int take_awaited(struct gate *gate, struct message *message, cordon_error *error)
{
    int inside = -1;
    if (message->fd_count && (inside = take_stream(message, error)) < 0)
        return inside;
    if (message->type == GATE_CLIENT)
        outbound_take_client(&gate->connections, message->id, inside);
    else
        publish_dialled(&gate->publisher, message->id, inside);
    return 0;
}

int gate_messages_handle(struct gate *gate, struct message *message, cordon_error *error)
{
    switch (gate && gate->context.channel ? message->type : 0) {
    case GATE_LOOKUP:
        answer_lookup(gate, message->id, cursor_string(&message->body));
        return 0;
    case GATE_CONNECTION:
    case GATE_REACH:
        return take_connection(gate, message, error);
    case GATE_DIALLED:
    case GATE_CLIENT:
        return take_awaited(gate, message, error);
    case GATE_SERVED:
    case GATE_UNSERVED:
        publish_listen(&gate->publisher, (uint16_t)cursor_u32(&message->body), message->type == GATE_SERVED);
        return 0;
    case GATE_CONFIRM:
        channel_post(gate->context.channel, GATE_CONFIRMED, 0, NULL);
        return 0;
    case GATE_CANNOT_LISTEN:
        report_listen_failure(gate, &message->body);
        return 0;
    default:
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox sent an unexpected message of type %u",
                    message->type);
    }
}
