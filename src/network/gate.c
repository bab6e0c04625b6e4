#include "network/gate.h"

#include "base/scope.h"
#include "network/gate_messages.h"
#include "network/revocation.h"
#include "os/clock.h"
#include "os/network_namespace.h"
#include "policy/network_verdict.h"
#include "protocol/gate.h"

#include <string.h>

enum { SETTLE_STALL_MS = 1000, SETTLE_MAX_MS = 10 * 1000 };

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

static void put_host_ports(struct buffer *body, const struct host_rules *rules)
{
    for (size_t i = 0; i < rules->host_ports.count; i++) {
        endpoint_put(body, &(struct endpoint){ address_loopback_ipv4, rules->host_ports.items[i] });
        endpoint_put(body, &(struct endpoint){ address_loopback_ipv6, rules->host_ports.items[i] });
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
    gate_messages_put_ports(&body, &rules->outward_ports);
    put_host_ports(&body, rules);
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

int gate_handle(struct gate *gate, struct message *message, cordon_error *error)
{
    return gate_messages_handle(gate, message, error);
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

void gate_attach_again(struct gate *gate, struct channel *channel)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    const struct host_rules *rules = &gate->context.rules;
    gate->context.channel = channel;
    put_host_ports(&body, rules);
    for (size_t i = 0; i < rules->allow.count; i++)
        put_new_listeners(&body, gate, &rules->allow.items[i].pattern);
    channel_post(channel, GATE_RULES_CHANGED, 0, &body);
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

int gate_set_filter(struct gate *gate, const struct network_filter *filter, cordon_error *error)
{
    int status = host_rules_set_filter(&gate->context.rules, filter, error);
    if (status < 0)
        return status;
    (void)revocation_end_connections(&gate->connections);
    questions_review(&gate->questions);
    return 0;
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

bool gate_is_host_port(const struct gate *gate, uint16_t port)
{
    struct verdict verdict;
    return verdict_for_address(&gate->context.rules, &address_loopback_ipv4, port, &verdict) ||
           verdict_for_address(&gate->context.rules, &address_loopback_ipv6, port, &verdict);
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
        .refusals = { .refused = gate_messages_report_refusal, .owner = gate },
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
    if (secret_list_is_used(secrets) && !(gate->routes.injector = injector_open(&gate->context, secrets, error)))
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
