#include "guest/stub_resolver.h"

#include "base/scope.h"
#include "base/text.h"
#include "protocol/dns.h"

#include <string.h>

enum { MAX_LOOKUPS = 128, MAX_CLIENTS = 32, QUERY_MAX_BYTES = 1232, CLIENT_IDLE_MS = 10 * 1000, FULL_PAUSE_MS = 50 };

struct known_name {
    char *name;
    uint32_t address;
};

/* A client over TCP. It is neither read from nor timed out while one of its look-ups waits. */
struct client {
    struct stub_resolver *stub;
    int fd;
    struct watch watch;
    struct timer idle;
    uint8_t input[sizeof(uint16_t) + QUERY_MAX_BYTES];
    size_t input_size;
};

struct lookup {
    struct lookup *next;
    uint32_t id;
    struct dns_query query;
    struct client *client; /* or NULL, for a datagram from `sender` */
    struct sockaddr_in sender;
};

static void close_client(void *owner)
{
    struct client *client = owner;
    watch_stop(&client->watch);
    timer_stop(&client->idle);
    close(client->fd);
    client->stub->client_count--;
    free(client);
}

static void await_query(struct client *client)
{
    struct loop *loop = client->stub->listeners->loop;
    client->input_size = 0;
    watch_set(loop, &client->watch, client->fd, POLLIN);
    timer_start(loop, &client->idle, CLIENT_IDLE_MS);
}

static void reply(struct stub_resolver *stub, const struct lookup *lookup, uint32_t address)
{
    AUTO(buffer_free) struct buffer packet = { 0 };
    AUTO(buffer_free) struct buffer frame = { 0 };
    dns_put_reply(&packet, &lookup->query, address);
    if (!lookup->client) {
        (void)sendto(stub->datagrams, packet.data, packet.size, 0, &lookup->sender, sizeof(lookup->sender));
        return;
    }
    buffer_put_u16(&frame, (uint16_t)packet.size);
    buffer_add(&frame, packet.data, packet.size);
    if (send(lookup->client->fd, frame.data, frame.size, MSG_NOSIGNAL) == (ssize_t)frame.size)
        await_query(lookup->client);
    else
        close_client(lookup->client);
}

static uint32_t known_address(const struct stub_resolver *stub, const char *name)
{
    for (size_t i = 0; i < stub->known_count; i++)
        if (text_equal(stub->known[i].name, name))
            return stub->known[i].address;
    return 0;
}

static void remember(struct stub_resolver *stub, const char *name, uint32_t address)
{
    AUTO_FREE char *copy = known_address(stub, name) ? NULL : strdup(name);
    struct known_name *known = copy ? array_append(&stub->known, &stub->known_count, sizeof(*known)) : NULL;
    if (known)
        *known = (struct known_name){ take_pointer(&copy), address };
}

/* Datagrams wait in their socket while the gate is behind. */
static void update_datagram_watch(struct stub_resolver *stub)
{
    watch_set(stub->listeners->loop, &stub->datagram_watch, stub->datagrams,
              stub->datagrams >= 0 && stub->lookup_count < MAX_LOOKUPS ? POLLIN : 0);
}

/* Programs ask for the names of the addresses that they meet. That is no attempt to reach anything. */
static bool is_reverse(const char *name)
{
    return text_ends_with(name, ".in-addr.arpa") || text_ends_with(name, ".ip6.arpa");
}

/* apt asks which servers offer HTTP for a host before it asks for the host, and goes on when there are none. */
static bool is_for_service(const struct dns_query *query)
{
    return !query->wants_ipv4 && (text_after(query->name, "_http._tcp.") || text_after(query->name, "_https._tcp."));
}

static void look_up(struct stub_resolver *stub, const struct lookup *asked)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    const char *name = asked->query.name;
    uint32_t address = known_address(stub, name);
    struct lookup *lookup =
        address || !*name || is_reverse(name) || is_for_service(&asked->query) ? NULL : malloc(sizeof(*lookup));
    if (!lookup) {
        reply(stub, asked, address);
        return;
    }
    *lookup = *asked;
    lookup->id = ++stub->last_id;
    *stub->last = lookup;
    stub->last = &lookup->next;
    stub->lookup_count++;
    update_datagram_watch(stub);
    buffer_put_string(&body, name);
    channel_post(stub->listeners->channel, GATE_LOOKUP, lookup->id, &body);
}

int stub_resolver_answer(struct stub_resolver *stub, struct message *message, cordon_error *error)
{
    if (!stub->first || stub->first->id != message->id)
        return fail(error, CORDON_ERROR_PROTOCOL,
                    "the sandbox's supervisor process answered a look-up that was not made");
    AUTO_FREE struct lookup *lookup = stub->first;
    if (!(stub->first = lookup->next))
        stub->last = &stub->first;
    stub->lookup_count--;
    update_datagram_watch(stub);

    uint32_t address = cursor_u32(&message->body);
    bool listening = true;
    for (uint16_t ports = cursor_u16(&message->body); ports; ports--) {
        struct endpoint endpoint = { address_from_ipv4(address), cursor_u16(&message->body) };
        listening &= listeners_add(stub->listeners, &endpoint);
    }
    if (address && listening)
        remember(stub, lookup->query.name, address);
    reply(stub, lookup, address);
    return 0;
}

static void on_datagram(void *owner, short revents)
{
    struct stub_resolver *stub = owner;
    uint8_t packet[QUERY_MAX_BYTES];
    struct lookup lookup = { 0 };
    (void)revents;
    ssize_t got =
        recvfrom(stub->datagrams, packet, sizeof(packet), 0, &lookup.sender, &(socklen_t){ sizeof(lookup.sender) });
    if (got > 0 && dns_read_query(cursor_over(packet, (size_t)got), &lookup.query))
        look_up(stub, &lookup);
}

/* The size of the length, and once that is in, of the whole frame. */
static size_t frame_size(const struct client *client)
{
    struct cursor input = cursor_over(client->input, client->input_size);
    return sizeof(uint16_t) + cursor_u16(&input);
}

static void on_client_input(void *owner, short revents)
{
    struct client *client = owner;
    (void)revents;
    ssize_t got = recv(client->fd, client->input + client->input_size, frame_size(client) - client->input_size, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    client->input_size += got > 0 ? (size_t)got : 0;
    if (got <= 0 || frame_size(client) > sizeof(client->input)) {
        close_client(client);
        return;
    }
    if (client->input_size < frame_size(client))
        return;
    struct lookup lookup = { .client = client };
    struct cursor packet = cursor_over(client->input + sizeof(uint16_t), client->input_size - sizeof(uint16_t));
    watch_stop(&client->watch);
    timer_stop(&client->idle);
    if (dns_read_query(packet, &lookup.query))
        look_up(client->stub, &lookup);
    else
        close_client(client);
}

static void accept_clients(void *owner)
{
    struct stub_resolver *stub = owner;
    watch_set(stub->listeners->loop, &stub->stream_watch, stub->streams, stub->streams >= 0 ? POLLIN : 0);
}

static void on_client(void *owner, short revents)
{
    struct stub_resolver *stub = owner;
    (void)revents;
    AUTO_CLOSE int fd =
        stub->client_count < MAX_CLIENTS ? accept4(stub->streams, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    struct client *client = fd < 0 ? NULL : malloc(sizeof(*client));
    if (!client) {
        watch_stop(&stub->stream_watch);
        timer_start(stub->listeners->loop, &stub->stream_pause, FULL_PAUSE_MS);
        return;
    }
    *client = (struct client){
        .stub = stub,
        .fd = take_fd(&fd),
        .watch = { .ready = on_client_input, .owner = client },
        .idle = { .due = close_client, .owner = client },
    };
    stub->client_count++;
    await_query(client);
}

void stub_resolver_forget(struct stub_resolver *stub)
{
    while (stub->known_count)
        free(stub->known[--stub->known_count].name);
    free(take_pointer(&stub->known));
}

static struct endpoint own_endpoint(void)
{
    struct endpoint own = { .port = DNS_PORT };
    address_parse(GATE_RESOLVER_ADDRESS, &own.address);
    return own;
}

static void begin(struct stub_resolver *stub, struct listeners *listeners, int datagrams)
{
    *stub = (struct stub_resolver){
        .listeners = listeners,
        .datagrams = datagrams,
        .streams = -1,
        .datagram_watch = { .ready = on_datagram, .owner = stub },
        .stream_watch = { .ready = on_client, .owner = stub },
        .stream_pause = { .due = accept_clients, .owner = stub },
        .last = &stub->first,
    };
    update_datagram_watch(stub);
}

bool stub_resolver_stand_by(struct stub_resolver *stub, struct listeners *listeners)
{
    struct endpoint own = own_endpoint();
    union socket_address address;
    socklen_t size = endpoint_to_socket(&own, &address);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, &address.any, size) < 0)
        return false;
    begin(stub, listeners, take_fd(&fd));
    return true;
}

void stub_resolver_open(struct stub_resolver *stub, struct listeners *listeners)
{
    struct endpoint own = own_endpoint();
    if (!stub->listeners)
        begin(stub, listeners, listeners_bind(listeners, &own, SOCK_DGRAM));
    stub->streams = listeners_bind(listeners, &own, SOCK_STREAM);
    accept_clients(stub);
}
