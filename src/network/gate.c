#include "network/gate.h"

#include "base/scope.h"
#include "base/text.h"
#include "network/gate_state.h"
#include "network/namespace.h"
#include "os/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { TROUBLE_SIZE = 1024, SETTLE_STALL_MS = 1000, SETTLE_MAX_MS = 10 * 1000 };

void gate_deny(struct gate *gate, const struct verdict *verdict)
{
    gate->listener->denied(gate->owner, verdict);
}

void gate_trouble(struct gate *gate, const char *format, ...)
{
    char text[TROUBLE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    gate->listener->troubled(gate->owner, text);
}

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
        gate_trouble(gate, "a look-up was refused: a sandbox may use %d different names", GATE_MAX_NAMES);
    else if (index == gate->names.count)
        strings_add(&gate->names, name);
    return index < gate->names.count ? GATE_FIRST_NAME_ADDRESS + (uint32_t)index : 0;
}

static void put_ports(struct buffer *body, const struct ports *ports)
{
    buffer_put_u16(body, (uint16_t)ports->count);
    for (size_t i = 0; i < ports->count; i++)
        buffer_put_u16(body, ports->items[i]);
}

static void answer_lookup(struct gate *gate, uint32_t id, const char *asked)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    char name[HOST_NAME_SIZE];
    struct verdict verdict;
    struct ports ports = { 0 };
    uint32_t address = 0;
    if (host_name_clean(asked, strlen(asked), name)) {
        if (!judge_name(&gate->rules, name, 0, &verdict))
            gate_deny(gate, &verdict);
        else if ((address = address_for(gate, name)))
            host_open_ports(&gate->rules, name, &ports);
    }
    buffer_put_u32(&body, address);
    put_ports(&body, &ports);
    channel_post(gate->channel, GATE_ANSWER, id, &body);
}

/* A refusal on the sandbox's own loopback is between its own programs. */
static void on_refused(void *owner, const struct endpoint *dialled)
{
    struct gate *gate = owner;
    struct verdict verdict;
    const char *name = name_at(gate, &dialled->address);
    if (name ? !judge_name(&gate->rules, name, dialled->port, &verdict)
             : !address_is_loopback(&dialled->address) &&
                   !judge_address(&gate->rules, &dialled->address, dialled->port, &verdict))
        gate_deny(gate, &verdict);
}

static void report_deaf_guest(struct gate *gate, struct cursor *body)
{
    char address[ADDRESS_TEXT_SIZE];
    char target[ENDPOINT_TEXT_SIZE];
    char cause[128];
    struct endpoint endpoint = endpoint_get(body);
    int number = cursor_u16(body);
    const char *name = name_at(gate, &endpoint.address);
    endpoint_format(name ? name : address_format(&endpoint.address, address), endpoint.port, target);
    gate_trouble(gate, "cannot listen for connections to %s inside the sandbox: %s", target,
                 strerror_r(number, cause, sizeof(cause)));
}

/* TCP, or the stand-in that a tunnel of this process has made. A Unix socket of the guest's could bring descriptors. */
static bool is_connection(int fd)
{
    struct ucred maker = { 0 };
    if (socket_option(fd, SO_TYPE) != SOCK_STREAM)
        return false;
    if (socket_option(fd, SO_DOMAIN) != AF_UNIX)
        return socket_option(fd, SO_PROTOCOL) == IPPROTO_TCP;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof(maker) }) == 0 && maker.pid == getpid();
}

static int take_stream(struct message *message, cordon_error *error)
{
    if (!message->fd_count || !is_connection(message->fds[0]))
        return fail(error, CORDON_ERROR_PROTOCOL, "the guest passed something other than a connection");
    return message_take_fd(message, 0);
}

static int take_connection(struct gate *gate, struct message *message, cordon_error *error)
{
    struct endpoint dialled = endpoint_get(&message->body);
    /* To the rules, port 0 would mean any port. */
    if (!dialled.port)
        return fail(error, CORDON_ERROR_PROTOCOL, "the guest passed a connection to no port");
    struct connection *connection;
    if (message->type == GATE_REACH) {
        if (!message->id)
            return fail(error, CORDON_ERROR_PROTOCOL, "the guest asked for a connection without an id");
        connection = gate_connection_reserve(gate, message->id);
    } else {
        int inside = take_stream(message, error);
        if (inside < 0)
            return inside;
        connection = gate_connection_open(gate, inside, -1);
    }
    if (connection)
        outbound_start(connection, name_at(gate, &dialled.address), &dialled);
    return 0;
}

static int take_awaited(struct gate *gate, struct message *message, cordon_error *error)
{
    int inside = -1;
    if (message->fd_count && (inside = take_stream(message, error)) < 0)
        return inside;
    (message->type == GATE_CLIENT ? outbound_take_client : publish_dialled)(gate, message->id, inside);
    return 0;
}

int gate_handle(struct gate *gate, struct message *message, cordon_error *error)
{
    switch (gate && gate->channel ? message->type : 0) {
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
        publish_listen(gate, (uint16_t)cursor_u32(&message->body), message->type == GATE_SERVED);
        return 0;
    case GATE_CONFIRM:
        channel_post(gate->channel, GATE_CONFIRMED, 0, NULL);
        return 0;
    case GATE_CANNOT_LISTEN:
        report_deaf_guest(gate, &message->body);
        return 0;
    default:
        return fail(error, CORDON_ERROR_PROTOCOL, "the guest sent an unexpected message of type %u", message->type);
    }
}

/* A range may hold millions of addresses, so the guest listens on its whole family and the gate sorts them out. */
static void put_listeners(struct buffer *body, const struct host_pattern *pattern)
{
    struct endpoint endpoint = { .address = pattern->range.first };
    struct ports ports = { 0 };
    if (pattern->range.bits != ADDRESS_BITS)
        endpoint.address = address_is_ipv4(&endpoint.address) ? address_from_ipv4(0) : (struct address){ 0 };
    ports_add_allowed(&ports, pattern);
    for (size_t i = 0; i < ports.count; i++) {
        endpoint.port = ports.items[i];
        endpoint_put(body, &endpoint);
    }
}

static void ask_to_watch_ports(struct gate *gate)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u32(&body, 0);
    buffer_put_u16(&body, (uint16_t)gate->published_count);
    for (size_t i = 0; i < gate->published_count; i++)
        buffer_put_u16(&body, gate->published[i].ports.port);
    channel_post(gate->channel, GATE_DIAL, 0, &body);
}

void gate_attach(struct gate *gate, struct channel *channel)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!gate)
        return;
    const struct host_rules *rules = &gate->rules;
    gate->channel = channel;
    if (!channel) {
        publish_listen(gate, 0, false);
        return;
    }
    put_ports(&body, &rules->outward_ports);
    for (size_t i = 0; i < rules->host_ports.count; i++) {
        endpoint_put(&body, &(struct endpoint){ address_loopback_ipv4, rules->host_ports.items[i] });
        endpoint_put(&body, &(struct endpoint){ address_loopback_ipv6, rules->host_ports.items[i] });
    }
    for (size_t i = 0; i < rules->allow.count; i++)
        if (rules->allow.items[i].pattern.kind == HOST_RANGE)
            put_listeners(&body, &rules->allow.items[i].pattern);
    struct message message = { .type = GATE_OPEN };
    for (size_t i = 0; i < SEGMENT_FAMILIES && gate->openings[i] >= 0; i++)
        message_add_fd(&message, take_fd(&gate->openings[i]));
    channel_send(channel, &message, &body);
    if (gate->published_count)
        ask_to_watch_ports(gate);
}

bool gate_is_attached(const struct gate *gate)
{
    return gate->channel != NULL;
}

int gate_prepare_network(struct gate *gate, pid_t guest, cordon_error *error)
{
    struct network_watchers watchers;
    int status = namespace_prepare(guest, &watchers, error);
    if (status < 0)
        return status;
    refusals_watch(&gate->refusals, gate->loop, watchers.refusals);
    memcpy(gate->openings, watchers.openings, sizeof(gate->openings));
    return 0;
}

struct gate *gate_open(struct loop *loop, const cordon_policy *policy, const struct gate_listener *listener,
                       void *owner, cordon_error *error)
{
    struct gate *gate = malloc(sizeof(*gate));
    if (!gate) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *gate = (struct gate){
        .loop = loop,
        .listener = listener,
        .owner = owner,
        .resolver = { .loop = loop },
        .relays = { .loop = loop },
        .disposal = { .due = gate_discard_spent, .owner = gate },
        .refusals = { .refused = on_refused, .owner = gate },
        .openings = { -1, -1 },
    };
    if (host_rules_parse(policy, &gate->rules, error) < 0 ||
        (gate->rules.allow.count && proxy_from_environment(&gate->proxy, error) < 0) || publish_bind(gate, error) < 0) {
        gate_close(gate);
        return NULL;
    }
    return gate;
}

void gate_catch_up(struct gate *gate)
{
    if (gate)
        refusals_catch_up(&gate->refusals);
}

static bool has_unsent_bytes(const struct gate *gate)
{
    for (const struct connection *connection = gate->connections; connection; connection = connection->next)
        if (connection->inside >= 0 && !gate_connection_is_drained(connection))
            return true;
    return false;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void end_traffic(struct gate *gate)
{
    /* A stream that is cut short must not look complete to its reader. */
    for (struct connection *next, *connection = gate->connections; connection; connection = next) {
        next = connection->next;
        gate_connection_close(connection, !gate_connection_is_drained(connection));
    }
    gate_discard_spent(gate);
    resolver_close(&gate->resolver);
}

void gate_settle(struct gate *gate)
{
    if (!gate)
        return;
    bool stalled = false;
    struct timer stall = { .due = set_flag, .owner = &stalled };
    uint64_t end_ms = clock_now_ms() + SETTLE_MAX_MS;
    publish_close(gate);
    timer_start(gate->loop, &stall, SETTLE_STALL_MS);
    while (!stalled && has_unsent_bytes(gate) && clock_now_ms() < end_ms) {
        uint64_t moved = gate->relays.bytes_moved;
        if (loop_turn(gate->loop, NULL) < 0)
            break;
        if (gate->relays.bytes_moved != moved)
            timer_start(gate->loop, &stall, SETTLE_STALL_MS);
    }
    timer_stop(&stall);
    end_traffic(gate);
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    end_traffic(gate);
    publish_close(gate);
    refusals_close(&gate->refusals);
    for (size_t i = 0; i < SEGMENT_FAMILIES; i++)
        close_fd(&gate->openings[i]);
    relay_pool_close(&gate->relays);
    proxy_free(&gate->proxy);
    host_rules_free(&gate->rules);
    strings_free(&gate->names);
    free(gate);
}
