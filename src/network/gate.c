#include "network/gate.h"

#include "base/scope.h"
#include "base/text.h"
#include "network/outbound.h"
#include "network/publish.h"
#include "network/refusals.h"
#include "network/revocation.h"
#include "os/clock.h"
#include "os/network_namespace.h"
#include "os/socket.h"
#include "os/socket_options.h"
#include "protocol/error_code.h"
#include "protocol/gate.h"

#include <string.h>

enum { SETTLE_STALL_MS = 1000, SETTLE_MAX_MS = 10 * 1000 };

struct gate {
    struct gate_context context;
    struct strings names; /* in the order of their addresses inside */
    struct gate_connections connections;
    struct outbound_routes routes;
    struct publisher publisher;
    struct refusals refusals;
    struct questions questions;
    bool knows_proxy;
    bool takes_addresses;              /* its network has the routes for that */
    int syn_sockets[TCP_FAMILY_COUNT]; /* until they are passed to the guest */
};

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

static void put_ports(struct buffer *body, const struct ports *ports)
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
    put_ports(&body, &ports);
    channel_post(gate->context.channel, GATE_ANSWER, id, &body);
}

/* A refusal on the sandbox's own loopback is between its own programs. */
static void on_refused(void *owner, const struct endpoint *dialled)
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

int gate_handle(struct gate *gate, struct message *message, cordon_error *error)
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

void gate_attach(struct gate *gate, struct channel *channel)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!gate)
        return;
    const struct host_rules *rules = &gate->context.rules;
    gate->context.channel = channel;
    if (!channel) {
        publish_listen(&gate->publisher, 0, false);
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
    for (size_t i = 0; i < TCP_FAMILY_COUNT && gate->syn_sockets[i] >= 0; i++)
        message_add_fd(&message, take_fd(&gate->syn_sockets[i]));
    channel_send(channel, &message, &body);
    injector_attach(gate->routes.injector, channel);
    publish_request_watch(&gate->publisher);
    if (rules->asks)
        channel_post(channel, GATE_ANY_PORT, 0, NULL);
}

/* Only once something may go out, so that a setting which Cordon cannot use stops no sandbox that has no need of it. */
static int read_proxy(struct gate *gate, cordon_error *error)
{
    if (gate->knows_proxy)
        return 0;
    int status = proxy_from_environment(&gate->routes.proxy, error);
    gate->knows_proxy = status >= 0;
    return status;
}

int gate_change_rules(struct gate *gate, const struct host_change *change, struct strings *notes, cordon_error *error)
{
    int status = change->revokes ? 0 : read_proxy(gate, error);
    return status < 0 ? status : host_change_apply(&gate->context.rules, change, notes, error);
}

/* A client may have kept the address of a name, and not ask for it again. */
static void put_new_listeners(struct buffer *body, const struct gate *gate, const struct host_pattern *pattern)
{
    struct ports ports = { 0 };
    if (pattern->kind == HOST_RANGE && (gate->takes_addresses || address_is_loopback(&pattern->range.first)))
        put_listeners(body, pattern);
    ports_add_allowed(&ports, pattern);
    for (uint32_t i = 0; i < gate->names.count; i++)
        for (size_t j = 0; host_pattern_matches_name(pattern, gate->names.items[i]) && j < ports.count; j++)
            endpoint_put(body, &(struct endpoint){ address_from_ipv4(GATE_FIRST_NAME_ADDRESS + i), ports.items[j] });
}

void gate_apply_rules(struct gate *gate, const struct host_change *change, struct strings *notes)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!change->revokes)
        put_new_listeners(&body, gate, &change->pattern);
    if (gate->context.channel)
        channel_post(gate->context.channel, GATE_RULES_CHANGED, 0, &body);
    size_t ended = change->revokes ? revocation_end_connections(&gate->connections) : 0;
    if (ended)
        strings_add_format(notes, "ended %zu open connection%s", ended, ended == 1 ? "" : "s");
    questions_review(&gate->questions);
}

int gate_learn(struct gate *gate, struct host_learning *learning, cordon_error *error)
{
    if (!gate)
        return 0;
    gate->context.learning = learning;
    if (!gate->context.rules.asks)
        channel_post(gate->context.channel, GATE_ANY_PORT, 0, NULL);
    return read_proxy(gate, error);
}

void gate_close_unnamed_hosts(struct gate *gate)
{
    if (!gate || !gate->context.learning)
        return;
    gate->context.learning->is_closed = true;
    (void)revocation_end_connections(&gate->connections);
}

const struct question *gate_questions(const struct gate *gate)
{
    return gate ? gate->questions.first : NULL;
}

bool gate_is_attached(const struct gate *gate)
{
    return gate->context.channel != NULL;
}

int gate_prepare_network(struct gate *gate, pid_t guest, cordon_error *error)
{
    struct segment_sockets sockets;
    int status = network_namespace_prepare(guest, &sockets, error);
    if (status < 0)
        return status;
    gate->takes_addresses = true;
    refusals_watch(&gate->refusals, gate->context.loop, sockets.resets);
    memcpy(gate->syn_sockets, sockets.syns, sizeof(gate->syn_sockets));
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
        .context = { .loop = loop, .listener = listener, .owner = owner },
        .routes = { .resolver = { .loop = loop } },
        .refusals = { .refused = on_refused, .owner = gate },
        .questions = { &gate->connections, &gate->routes },
        .syn_sockets = { -1, -1 },
    };
    gate_connections_init(&gate->connections, &gate->context);
    if (host_rules_parse(policy, &gate->context.rules, error) < 0 ||
        ((gate->context.rules.allow.count || policy->ask) && read_proxy(gate, error) < 0) ||
        publish_open(&gate->publisher, &gate->connections, error) < 0) {
        gate_close(gate);
        return NULL;
    }
    return gate;
}

int gate_add_secrets(struct gate *gate, const struct secret_list *secrets, cordon_error *error)
{
    if (secrets->count && !(gate->routes.injector = injector_open(&gate->context, secrets, error)))
        return -CORDON_ERROR_SYSTEM;
    return 0;
}

void gate_catch_up(struct gate *gate)
{
    if (!gate)
        return;
    refusals_catch_up(&gate->refusals);
    injector_catch_up(gate->routes.injector);
}

static void end_traffic(struct gate *gate)
{
    gate_connections_close_all(&gate->connections);
    questions_close(&gate->questions);
    resolver_close(&gate->routes.resolver);
    injector_stop(gate->routes.injector);
}

void gate_settle(struct gate *gate)
{
    if (!gate)
        return;
    bool stalled = false;
    struct timer stall = { .due = loop_set_flag, .owner = &stalled };
    uint64_t end_ms = clock_now_ms() + SETTLE_MAX_MS;
    publish_close(&gate->publisher);
    timer_start(gate->context.loop, &stall, SETTLE_STALL_MS);
    while (!stalled && gate_connections_has_unsent_bytes(&gate->connections) && clock_now_ms() < end_ms) {
        uint64_t moved = gate->connections.relays.bytes_moved;
        if (loop_turn(gate->context.loop, NULL) < 0)
            break;
        if (gate->connections.relays.bytes_moved != moved)
            timer_start(gate->context.loop, &stall, SETTLE_STALL_MS);
    }
    timer_stop(&stall);
    end_traffic(gate);
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    end_traffic(gate);
    publish_close(&gate->publisher);
    refusals_close(&gate->refusals);
    for (size_t i = 0; i < TCP_FAMILY_COUNT; i++)
        close_fd(&gate->syn_sockets[i]);
    socket_relay_pool_close(&gate->connections.relays);
    injector_close(gate->routes.injector);
    proxy_free(&gate->routes.proxy);
    host_rules_free(&gate->context.rules);
    strings_free(&gate->names);
    free(gate);
}
