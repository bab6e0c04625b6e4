#include "network/outbound.h"

#include "base/scope.h"
#include "base/text.h"
#include "network/dial.h"
#include "network/tls_hello.h"
#include "protocol/gate.h"

#include <string.h>

enum { REPLY_READ_BYTES = 4096, STATUS_NEEDS_CREDENTIALS = 407 };

struct outbound {
    const struct gate_context *context;
    struct outbound_routes *routes;
    struct gate_connection *connection;
    char host[HOST_NAME_SIZE]; /* a clean name or an address */
    bool by_proxy, reached;
    struct resolver_query query;
    struct dial dial;
    struct watch proxy_watch;
    struct buffer request, reply;
};

static void free_outbound(void *owner)
{
    struct outbound *outbound = owner;
    resolver_cancel(&outbound->query);
    dial_stop(&outbound->dial);
    watch_stop(&outbound->proxy_watch);
    buffer_free(&outbound->request);
    buffer_free(&outbound->reply);
    free(outbound);
}

static void fail_to_reach(struct outbound *outbound, const char *cause)
{
    struct gate_connection *connection = outbound->connection;
    const struct proxy *proxy = &outbound->routes->proxy;
    char target[ENDPOINT_TEXT_SIZE];
    char through[ENDPOINT_TEXT_SIZE];
    endpoint_format(outbound->host, connection->port, target);
    if (outbound->by_proxy)
        gate_context_warn(outbound->context, "cannot reach %s through the proxy %s: %s", target,
                          endpoint_format(proxy->host, proxy->port, through), cause);
    else
        gate_context_warn(outbound->context, "cannot reach %s: %s", target, cause);
    gate_connection_close(connection, true);
}

/* One address may serve many sites, and it is the name in the hello that picks among them. */
static enum inspection inspect_hello(void *owner, struct cursor bytes)
{
    struct gate_connection *connection = owner;
    const struct gate_context *context = connection->table->context;
    char name[HOST_NAME_SIZE];
    enum tls_hello hello = tls_hello_read(bytes, name);
    if (hello == TLS_HELLO_INCOMPLETE)
        return INSPECTION_WANTS_MORE;
    if (hello == TLS_HELLO_MALFORMED) {
        gate_context_warn(context, "a connection to port %u was closed: its TLS hello is malformed", connection->port);
        return INSPECTION_FAILED;
    }
    struct verdict verdict;
    if (hello != TLS_HELLO_NAMED)
        return INSPECTION_PASSED;
    memcpy(connection->server_name, name, sizeof(name));
    if (gate_context_judge_server(context, name, connection->port, &verdict)) {
        host_learning_note_reached(context->learning, name, connection->port);
        return INSPECTION_PASSED;
    }
    size_t length = strlen(verdict.rule);
    text_print(verdict.rule + length, sizeof(verdict.rule) - length, " (as a TLS server name)");
    gate_context_deny(context, &verdict);
    return INSPECTION_FAILED;
}

/* The server has accepted. A client that is still held back is answered first, and then this runs again. */
static void on_reached(struct outbound *outbound)
{
    struct gate_connection *connection = outbound->connection;
    host_learning_note_reached(outbound->context->learning, outbound->host, connection->port);
    if (connection->awaited_id) {
        outbound->reached = true;
        watch_stop(&outbound->proxy_watch);
        if (outbound->context->channel)
            channel_post_number(outbound->context->channel, GATE_REACHED, connection->awaited_id, true);
        return;
    }
    if (!injector_divert(outbound->routes->injector, outbound->host, connection->port, &connection->outside)) {
        gate_connection_close(connection, true);
        return;
    }
    gate_connection_relay(connection, &outbound->reply);
    free_outbound(outbound);
}

void outbound_take_client(struct gate_connections *connections, uint32_t id, int inside)
{
    struct gate_connection *connection = gate_connection_deliver(connections, CONNECTION_OUTBOUND, id, inside);
    if (!connection)
        return;
    struct outbound *outbound = connection->owner;
    if (outbound && outbound->reached)
        on_reached(outbound);
    else
        gate_connection_close(connection, true);
}

static void judge_proxy_reply(struct outbound *outbound)
{
    char cause[80];
    struct cursor reply = cursor_over(outbound->reply.data, outbound->reply.size);
    int status = proxy_read_reply(&reply);
    if (status / 100 == 2) {
        buffer_drop_front(&outbound->reply, outbound->reply.size - reply.left);
        on_reached(outbound);
    } else if (status > 0) {
        text_print(cause, sizeof(cause), "it answered %d%s", status,
                   status == STATUS_NEEDS_CREDENTIALS ? "; check the user and password in HTTPS_PROXY" : "");
        fail_to_reach(outbound, cause);
    } else if (status < 0) {
        fail_to_reach(outbound, "its answer is not HTTP");
    }
}

static ssize_t send_request(struct outbound *outbound)
{
    struct gate_connection *connection = outbound->connection;
    ssize_t sent = send(connection->outside, outbound->request.data, outbound->request.size, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_drop_front(&outbound->request, (size_t)sent);
    if (!outbound->request.size)
        watch_set(outbound->context->loop, &outbound->proxy_watch, connection->outside, POLLIN);
    return sent;
}

static ssize_t receive_reply(struct outbound *outbound)
{
    char *room = buffer_reserve(&outbound->reply, REPLY_READ_BYTES);
    ssize_t got = room ? recv(outbound->connection->outside, room, REPLY_READ_BYTES, 0) : 0;
    if (got > 0)
        buffer_commit(&outbound->reply, (size_t)got);
    return got;
}

static void on_proxy_ready(void *owner, short revents)
{
    struct outbound *outbound = owner;
    (void)revents;
    ssize_t moved = outbound->request.size ? send_request(outbound) : receive_reply(outbound);
    if (moved > 0)
        judge_proxy_reply(outbound);
    else if (moved == 0 || (errno != EAGAIN && errno != EINTR))
        fail_to_reach(outbound, "it closed the connection");
}

static void on_dialled(void *owner, int socket, int cause)
{
    struct outbound *outbound = owner;
    struct gate_connection *connection = outbound->connection;
    connection->outside = socket;
    if (socket < 0) {
        fail_to_reach(outbound, strerror(cause));
    } else if (!gate_connection_may_keep(connection, socket)) {
        gate_connection_close(connection, true);
    } else if (outbound->by_proxy) {
        proxy_put_request(&outbound->routes->proxy, outbound->host, connection->port, &outbound->request);
        if (outbound->request.failed)
            fail_to_reach(outbound, "out of memory");
        else
            watch_set(outbound->context->loop, &outbound->proxy_watch, socket, POLLOUT);
    } else {
        on_reached(outbound);
    }
}

static void dial_proxy(void *owner, const struct addresses *addresses, const char *failure)
{
    struct outbound *outbound = owner;
    if (failure)
        fail_to_reach(outbound, failure);
    else
        dial_start(&outbound->dial, outbound->context->loop, addresses, outbound->routes->proxy.port);
}

static void look_up(struct outbound *outbound, const char *name,
                    void (*answered)(void *, const struct addresses *, const char *))
{
    outbound->query = (struct resolver_query){ .answered = answered, .owner = outbound };
    if (!resolver_start(&outbound->routes->resolver, &outbound->query, name))
        fail_to_reach(outbound, "out of memory");
}

/* The proxy is the caller's own choice, so no rule applies to its address. */
static void reach_proxy(struct outbound *outbound)
{
    const char *host = outbound->routes->proxy.host;
    struct addresses literal = { .count = 1 };
    if (address_parse(host, &literal.items[0]))
        dial_proxy(outbound, &literal, NULL);
    else
        look_up(outbound, host, dial_proxy);
}

static void reach(struct outbound *outbound, const struct addresses *checked)
{
    if (outbound->by_proxy)
        reach_proxy(outbound);
    else
        dial_start(&outbound->dial, outbound->context->loop, checked, outbound->connection->port);
}

/* Only the addresses that pass are dialled, and the name is not looked up again. */
static void check_addresses(void *owner, const struct addresses *addresses, const char *failure)
{
    struct outbound *outbound = owner;
    struct gate_connection *connection = outbound->connection;
    struct addresses checked = { 0 };
    struct verdict verdict;
    if (failure) {
        fail_to_reach(outbound, failure);
        return;
    }
    for (size_t i = 0; i < addresses->count; i++)
        if (verdict_for_resolved(&outbound->context->rules, outbound->host, &addresses->items[i], connection->port,
                                 &verdict))
            checked.items[checked.count++] = addresses->items[i];
    if (checked.count) {
        memcpy(connection->addresses, checked.items, sizeof(connection->addresses));
        connection->address_count = checked.count;
        reach(outbound, &checked);
        return;
    }
    gate_context_deny(outbound->context, &verdict);
    gate_connection_close(connection, true);
}

static void reach_name(struct outbound *outbound)
{
    struct addresses pinned;
    pinned.count =
        host_pinned_addresses(&outbound->context->rules, outbound->host, pinned.items, COUNT_OF(pinned.items));
    if (pinned.count)
        check_addresses(outbound, &pinned, NULL);
    else if (outbound->by_proxy)
        reach_proxy(outbound);
    else
        look_up(outbound, outbound->host, check_addresses);
}

static void reach_address(struct outbound *outbound, const struct endpoint *dialled)
{
    const struct host_rules *rules = &outbound->context->rules;
    struct addresses checked = { .items = { dialled->address }, .count = 1 };
    if (host_port_covers(rules, &dialled->address, dialled->port)) {
        /* Both loopback addresses answer inside, so the client cannot find out which of them the server is on. */
        struct verdict verdict;
        checked.items[1] = address_is_ipv4(&dialled->address) ? address_loopback_ipv6 : address_loopback_ipv4;
        checked.count += verdict_for_address(rules, &checked.items[1], dialled->port, &verdict);
        outbound->connection->relay.inspect = NULL; /* the port is granted whole */
    }
    reach(outbound, &checked);
}

void outbound_start(struct outbound_routes *routes, struct gate_connection *connection, const char *name,
                    const struct endpoint *dialled)
{
    const struct gate_context *context = connection->table->context;
    connection->port = dialled->port;
    struct outbound *outbound = gate_context_allows(context, name, dialled) ? malloc(sizeof(*outbound)) : NULL;
    if (!outbound) {
        gate_connection_close(connection, true);
        return;
    }
    *outbound = (struct outbound){
        .context = context,
        .routes = routes,
        .connection = connection,
        .dial = { .done = on_dialled, .owner = outbound },
        .proxy_watch = { .ready = on_proxy_ready, .owner = outbound },
    };
    connection->cancelled = free_outbound;
    connection->owner = outbound;
    if (name)
        text_print(outbound->host, sizeof(outbound->host), "%s", name);
    else
        address_format(&dialled->address, outbound->host);
    outbound->by_proxy = proxy_serves(&routes->proxy, outbound->host, dialled->port);
    connection->relay.inspect = dialled->port == PORT_HTTPS ? inspect_hello : NULL;
    if (name)
        reach_name(outbound);
    else
        reach_address(outbound, dialled);
}
