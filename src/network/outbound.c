/* A connection on its way out: judged, resolved, dialled, perhaps tunnelled through the caller's proxy, relayed. */
#include "base/scope.h"
#include "base/text.h"
#include "network/gate_state.h"
#include "network/server_name.h"

#include <string.h>

enum { REPLY_READ_BYTES = 4096, STATUS_NEEDS_CREDENTIALS = 407 };

struct outbound {
    struct connection *connection;
    char host[HOST_NAME_SIZE]; /* a clean name or an address */
    bool by_proxy, reached;
    struct question question;
    struct dial dial;
    struct watch proxy_watch;
    struct buffer request, reply;
};

void outbound_free(struct outbound *outbound)
{
    if (!outbound)
        return;
    question_withdraw(&outbound->question);
    dial_stop(&outbound->dial);
    watch_stop(&outbound->proxy_watch);
    buffer_free(&outbound->request);
    buffer_free(&outbound->reply);
    free(outbound);
}

static void give_up(struct outbound *outbound, const char *cause)
{
    struct connection *connection = outbound->connection;
    struct gate *gate = connection->gate;
    char target[ENDPOINT_TEXT_SIZE];
    char proxy[ENDPOINT_TEXT_SIZE];
    endpoint_format(outbound->host, connection->port, target);
    if (outbound->by_proxy)
        gate_trouble(gate, "cannot reach %s through the proxy %s: %s", target,
                     endpoint_format(gate->proxy.host, gate->proxy.port, proxy), cause);
    else
        gate_trouble(gate, "cannot reach %s: %s", target, cause);
    gate_connection_close(connection, true);
}

static void deny(struct connection *connection, const struct verdict *verdict)
{
    gate_deny(connection->gate, verdict);
    gate_connection_close(connection, true);
}

/* One address may serve many sites, and it is the name in the hello that picks among them. */
static enum inspection inspect_hello(void *owner, struct cursor bytes)
{
    struct connection *connection = owner;
    struct gate *gate = connection->gate;
    char name[HOST_NAME_SIZE];
    enum hello hello = hello_read(bytes, name);
    if (hello == HELLO_INCOMPLETE)
        return INSPECTION_WANTS_MORE;
    if (hello == HELLO_MALFORMED) {
        gate_trouble(gate, "a connection to port %u was closed: its TLS hello is malformed", connection->port);
        return INSPECTION_FAILED;
    }
    struct verdict verdict;
    struct address address;
    if (hello != HELLO_NAMED ||
        (address_parse(name, &address) ? judge_address(&gate->rules, &address, connection->port, &verdict)
                                       : judge_name(&gate->rules, name, connection->port, &verdict)))
        return INSPECTION_PASSED;
    size_t length = strlen(verdict.rule);
    text_print(verdict.rule + length, sizeof(verdict.rule) - length, " (as a TLS server name)");
    gate_deny(gate, &verdict);
    return INSPECTION_FAILED;
}

static void arrive(struct outbound *outbound)
{
    struct connection *connection = outbound->connection;
    if (connection->reach_id) {
        outbound->reached = true;
        watch_stop(&outbound->proxy_watch);
        if (connection->gate->channel)
            channel_post_number(connection->gate->channel, GATE_REACHED, connection->reach_id, true);
        return;
    }
    connection->outbound = NULL;
    gate_connection_relay(connection, &outbound->reply);
    outbound_free(outbound);
}

void outbound_take_client(struct gate *gate, uint32_t reach_id, int inside)
{
    struct connection *connection = reach_id ? gate->connections : NULL;
    while (connection && connection->reach_id != reach_id)
        connection = connection->next;
    if (!connection) {
        gate_spend(gate, inside, true);
        return;
    }
    connection->reach_id = 0;
    connection->inside = inside;
    close_fd(&connection->reserved);
    if (inside >= 0 && connection->outbound->reached)
        arrive(connection->outbound);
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
        arrive(outbound);
    } else if (status > 0) {
        text_print(cause, sizeof(cause), "it answered %d%s", status,
                   status == STATUS_NEEDS_CREDENTIALS ? "; check the user and password in HTTPS_PROXY" : "");
        give_up(outbound, cause);
    } else if (status < 0) {
        give_up(outbound, "its answer is not HTTP");
    }
}

static ssize_t send_request(struct outbound *outbound)
{
    struct connection *connection = outbound->connection;
    ssize_t sent = send(connection->outside, outbound->request.data, outbound->request.size, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_drop_front(&outbound->request, (size_t)sent);
    if (!outbound->request.size)
        watch_set(connection->gate->loop, &outbound->proxy_watch, connection->outside, POLLIN);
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
        give_up(outbound, "it closed the connection");
}

static void on_dialled(void *owner, int socket, int cause)
{
    struct outbound *outbound = owner;
    struct connection *connection = outbound->connection;
    char text[128];
    connection->outside = socket;
    if (socket < 0) {
        give_up(outbound, strerror_r(cause, text, sizeof(text)));
    } else if (!gate_has_descriptors(connection->gate, socket)) {
        gate_connection_close(connection, true);
    } else if (outbound->by_proxy) {
        proxy_put_request(&connection->gate->proxy, outbound->host, connection->port, &outbound->request);
        if (outbound->request.failed)
            give_up(outbound, "out of memory");
        else
            watch_set(connection->gate->loop, &outbound->proxy_watch, socket, POLLOUT);
    } else {
        arrive(outbound);
    }
}

static void dial_proxy(void *owner, const struct addresses *addresses, const char *failure)
{
    struct outbound *outbound = owner;
    struct gate *gate = outbound->connection->gate;
    if (failure)
        give_up(outbound, failure);
    else
        dial_start(&outbound->dial, gate->loop, addresses, gate->proxy.port);
}

static void look_up(struct outbound *outbound, const char *name,
                    void (*answered)(void *, const struct addresses *, const char *))
{
    outbound->question = (struct question){ .answered = answered, .owner = outbound };
    if (!resolver_ask(&outbound->connection->gate->resolver, &outbound->question, name))
        give_up(outbound, "out of memory");
}

/* The proxy is the caller's own choice, so no rule applies to its address. */
static void reach_proxy(struct outbound *outbound)
{
    const char *host = outbound->connection->gate->proxy.host;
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
        dial_start(&outbound->dial, outbound->connection->gate->loop, checked, outbound->connection->port);
}

/* Only the addresses that pass are dialled, and the name is not looked up again. */
static void check_addresses(void *owner, const struct addresses *addresses, const char *failure)
{
    struct outbound *outbound = owner;
    struct connection *connection = outbound->connection;
    struct addresses checked = { 0 };
    struct verdict verdict;
    if (failure) {
        give_up(outbound, failure);
        return;
    }
    for (size_t i = 0; i < addresses->count; i++)
        if (judge_resolved(&connection->gate->rules, outbound->host, &addresses->items[i], connection->port, &verdict))
            checked.items[checked.count++] = addresses->items[i];
    if (checked.count)
        reach(outbound, &checked);
    else
        deny(connection, &verdict);
}

static void reach_name(struct outbound *outbound)
{
    struct addresses pinned;
    pinned.count =
        host_pinned_addresses(&outbound->connection->gate->rules, outbound->host, pinned.items, COUNT_OF(pinned.items));
    if (pinned.count)
        check_addresses(outbound, &pinned, NULL);
    else if (outbound->by_proxy)
        reach_proxy(outbound);
    else
        look_up(outbound, outbound->host, check_addresses);
}

static void reach_address(struct outbound *outbound, const struct endpoint *dialled)
{
    const struct host_rules *rules = &outbound->connection->gate->rules;
    struct addresses checked = { .items = { dialled->address }, .count = 1 };
    if (host_port_covers(rules, &dialled->address, dialled->port)) {
        /* Both loopback addresses answer inside, so the client cannot find out which of them the server is on. */
        struct verdict verdict;
        checked.items[1] = address_is_ipv4(&dialled->address) ? address_loopback_ipv6 : address_loopback_ipv4;
        checked.count += judge_address(rules, &checked.items[1], dialled->port, &verdict);
        outbound->connection->relay.inspect = NULL; /* the port is granted whole */
    }
    reach(outbound, &checked);
}

void outbound_start(struct connection *connection, const char *name, const struct endpoint *dialled)
{
    struct gate *gate = connection->gate;
    struct verdict verdict;
    connection->port = dialled->port;
    if (name ? !judge_name(&gate->rules, name, dialled->port, &verdict)
             : !judge_address(&gate->rules, &dialled->address, dialled->port, &verdict)) {
        deny(connection, &verdict);
        return;
    }
    struct outbound *outbound = connection->outbound = malloc(sizeof(*outbound));
    if (!outbound) {
        gate_connection_close(connection, true);
        return;
    }
    *outbound = (struct outbound){
        .connection = connection,
        .dial = { .done = on_dialled, .owner = outbound },
        .proxy_watch = { .ready = on_proxy_ready, .owner = outbound },
    };
    if (name)
        text_print(outbound->host, sizeof(outbound->host), "%s", name);
    else
        address_format(&dialled->address, outbound->host);
    outbound->by_proxy = proxy_serves(&gate->proxy, outbound->host, dialled->port);
    connection->relay.inspect = dialled->port == PORT_HTTPS ? inspect_hello : NULL;
    if (name)
        reach_name(outbound);
    else
        reach_address(outbound, dialled);
}
