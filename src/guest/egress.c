#include "guest/egress.h"

#include "base/scope.h"
#include "guest/any_port.h"
#include "guest/handshakes.h"
#include "guest/published_ports.h"
#include "guest/shared_ports.h"
#include "guest/stub_resolver.h"
#include "guest/trust_files.h"
#include "os/socket_options.h"

struct egress {
    bool stands_by, is_open;
    struct listeners listeners;
    struct handshakes handshakes;
    struct stub_resolver resolver;
    struct shared_ports shared;
    struct published_ports published;
};

/* A connection being made to a server inside, which may be on either loopback address. */
struct inbound {
    struct loop *loop;
    struct channel *channel;
    uint16_t reply_type;
    uint32_t id;
    uint16_t port;
    size_t addresses_tried;
    int fd;
    struct watch watch;
};

static void finish_inbound(struct inbound *inbound)
{
    struct message message = { .type = inbound->reply_type, .id = inbound->id };
    if (inbound->fd >= 0)
        message_add_fd(&message, inbound->fd);
    channel_send(inbound->channel, &message, NULL);
    free(inbound);
}

static void dial_next_address(struct inbound *inbound)
{
    const struct address *addresses[] = { &address_loopback_ipv4, &address_loopback_ipv6 };
    while (inbound->addresses_tried < COUNT_OF(addresses)) {
        union socket_address server;
        struct endpoint endpoint = { *addresses[inbound->addresses_tried++], inbound->port };
        socklen_t size = endpoint_to_socket(&endpoint, &server);
        AUTO_CLOSE int fd = socket(server.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        socket_tune_for_loopback(fd);
        if (fd >= 0 && listeners_may_keep(fd) && (connect(fd, &server.any, size) == 0 || errno == EINPROGRESS)) {
            inbound->fd = take_fd(&fd);
            watch_set(inbound->loop, &inbound->watch, inbound->fd, POLLOUT);
            return;
        }
    }
    finish_inbound(inbound);
}

static void on_dialled(void *owner, short revents)
{
    struct inbound *inbound = owner;
    watch_stop(&inbound->watch);
    if (revents & POLLERR) {
        close_fd(&inbound->fd);
        dial_next_address(inbound);
    } else {
        finish_inbound(inbound);
    }
}

static int dial_server(struct loop *loop, struct channel *channel, struct message *message, cordon_error *error)
{
    struct inbound *inbound = malloc(sizeof(*inbound));
    if (!inbound)
        return fail_memory(error);
    *inbound = (struct inbound){
        .loop = loop,
        .channel = channel,
        .reply_type = message->type == GATE_DIAL ? GATE_DIALLED : GATE_CONNECTED,
        .id = message->id,
        .port = (uint16_t)cursor_u32(&message->body),
        .fd = -1,
        .watch = { .ready = on_dialled, .owner = inbound },
    };
    dial_next_address(inbound);
    return 0;
}

static int watch_ports(struct egress *egress, struct cursor *body, cordon_error *error)
{
    cursor_u32(body);
    int watched = published_ports_watch(&egress->published, &egress->listeners, body, error);
    if (watched == 0)
        channel_post(egress->listeners.channel, GATE_DIALLED, 0, NULL);
    return watched < 0 ? watched : 0;
}

static void add_listeners(struct egress *egress, struct cursor *body)
{
    while (body->left) {
        struct endpoint endpoint = endpoint_get(body);
        listeners_add(&egress->listeners, &endpoint);
    }
}

static void stand_by(struct egress *egress, struct loop *loop, struct channel *channel)
{
    egress->listeners = (struct listeners){ .loop = loop, .channel = channel };
    if (!(egress->stands_by = stub_resolver_stand_by(&egress->resolver, &egress->listeners)))
        channel_post(channel, GATE_CANNOT_STAND_BY, 0, NULL);
}

static int open_egress(struct egress *egress, struct loop *loop, struct channel *channel,
                       int syn_sockets[TCP_FAMILY_COUNT], struct message *message, cordon_error *error)
{
    struct cursor *body = &message->body;
    int status = listeners_open(&egress->listeners, loop, channel, error);
    if (status < 0)
        return status;
    int sockets[TCP_FAMILY_COUNT];
    for (size_t i = 0; i < TCP_FAMILY_COUNT; i++)
        sockets[i] = message->fd_count ? message_take_fd(message, i) : take_fd(&syn_sockets[i]);
    handshakes_open(&egress->handshakes, &egress->listeners, sockets);
    for (uint16_t count = cursor_u16(body); count; count--) {
        uint16_t *port = array_append(&egress->shared.ports, &egress->shared.count, sizeof(*port));
        if (!port)
            return fail_memory(error);
        *port = cursor_u16(body);
    }
    add_listeners(egress, body);
    stub_resolver_open(&egress->resolver, &egress->listeners);
    egress->is_open = true;
    /* Commands may be running already, and their calls can no longer be watched. */
    return egress->stands_by ? 0 : shared_ports_open(&egress->shared, &egress->listeners, error);
}

int egress_handle(struct egress **egress, struct loop *loop, struct channel *channel, int syn_sockets[TCP_FAMILY_COUNT],
                  struct message *message, cordon_error *error)
{
    if (message->type == GATE_CONNECT)
        return dial_server(loop, channel, message, error);
    if (!*egress && !(*egress = calloc(1, sizeof(**egress))))
        return fail_memory(error);
    if (message->type == GATE_OPEN && !(*egress)->is_open)
        return open_egress(*egress, loop, channel, syn_sockets, message, error);
    if (message->type == GATE_STAND_BY && !(*egress)->is_open) {
        stand_by(*egress, loop, channel);
        return 0;
    }
    switch ((*egress)->is_open ? message->type : 0) {
    case GATE_RULES_CHANGED:
        stub_resolver_forget(&(*egress)->resolver);
        add_listeners(*egress, &message->body);
        channel_post(channel, GATE_RULES_TAKEN, 0, NULL);
        return 0;
    case GATE_ANY_PORT:
        return any_port_open(&(*egress)->listeners, error);
    case GATE_ANSWER:
        return stub_resolver_answer(&(*egress)->resolver, message, error);
    case GATE_REACHED:
        handshakes_answer(&(*egress)->handshakes, message);
        return 0;
    case GATE_DIAL:
        return message->id ? dial_server(loop, channel, message, error) : watch_ports(*egress, &message->body, error);
    case GATE_TRUST:
        return trust_files_write(&message->body, error);
    case GATE_CONFIRMED:
        published_ports_confirm(&(*egress)->published);
        return 0;
    default:
        return fail(error, CORDON_ERROR_PROTOCOL,
                    "the sandbox's supervisor process sent an unexpected message of type %u", message->type);
    }
}

void egress_catch_up(struct egress *egress)
{
    if (!egress || !egress->is_open)
        return;
    listeners_catch_up(&egress->listeners);
    handshakes_catch_up(&egress->handshakes);
}
