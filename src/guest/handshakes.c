#include "guest/handshakes.h"

#include "base/scope.h"
#include "os/tcp_state.h"
#include "protocol/gate.h"

enum { RECHECK_EVERY_MS = 100, SYNS_AT_ONCE = 64 };

struct handshake {
    struct handshakes *all;
    struct handshake *next, **link;
    uint32_t id;
    struct tcp_segment syn;
    int fd; /* to the client, once the server has been reached */
    struct watch watch;
};

static void remove_handshake(struct handshake *handshake)
{
    watch_stop(&handshake->watch);
    close_fd(&handshake->fd);
    if ((*handshake->link = handshake->next))
        handshake->next->link = handshake->link;
    handshake->all->count--;
    free(handshake);
}

/* Without a socket, this tells the gate that the client has gone. */
static void pass_to_gate(struct handshake *handshake)
{
    struct message message = { .type = GATE_CLIENT, .id = handshake->id };
    watch_stop(&handshake->watch);
    if (handshake->fd >= 0)
        message_add_fd(&message, take_fd(&handshake->fd));
    channel_send(handshake->all->listeners->channel, &message, NULL);
    remove_handshake(handshake);
}

static void refuse(const struct handshake *handshake)
{
    tcp_segments_refuse(handshake->all->watches[tcp_family_of(&handshake->syn.to.address)].fd, &handshake->syn);
}

/* A client that gives up sends nothing, and a SYN may have been answered since it was sent. */
static bool client_waits(const struct handshakes *handshakes, const struct tcp_segment *syn)
{
    return handshakes->diagnostics < 0 || tcp_state_is_connecting(handshakes->diagnostics, &syn->from, &syn->to);
}

/* So that a server which comes up later is not sent connections that nobody waits for. */
static void recheck(void *owner)
{
    struct handshakes *handshakes = owner;
    for (struct handshake *next, *handshake = handshakes->first; handshake; handshake = next) {
        next = handshake->next;
        if (handshake->fd < 0 && !client_waits(handshakes, &handshake->syn))
            pass_to_gate(handshake);
    }
    if (handshakes->first)
        timer_start(handshakes->listeners->loop, &handshakes->recheck, RECHECK_EVERY_MS);
}

static void on_connected(void *owner, short revents)
{
    (void)revents; /* the gate's relay meets a failure as it would a later one */
    pass_to_gate(owner);
}

static bool connect_to_client(struct handshake *handshake)
{
    union socket_address client;
    socklen_t size = tcp_segments_sender(&handshake->syn, &client);
    AUTO_CLOSE int fd = listeners_socket_at(&handshake->syn.to, SOCK_STREAM);
    if (fd < 0 || (connect(fd, &client.any, size) < 0 && errno != EINPROGRESS))
        return false;
    handshake->fd = take_fd(&fd);
    watch_set(handshake->all->listeners->loop, &handshake->watch, handshake->fd, POLLOUT);
    return true;
}

void handshakes_answer(struct handshakes *handshakes, struct message *message)
{
    bool reached = cursor_u32(&message->body);
    struct handshake *handshake = handshakes->first;
    while (handshake && handshake->id != message->id)
        handshake = handshake->next;
    if (!handshake)
        return;
    if (!reached) {
        refuse(handshake);
        remove_handshake(handshake);
    } else if (handshake->fd < 0 && !connect_to_client(handshake)) {
        refuse(handshake);
        pass_to_gate(handshake);
    }
}

void handshakes_catch_up(struct handshakes *handshakes)
{
    for (struct handshake *next, *handshake = handshakes->first; handshake; handshake = next) {
        next = handshake->next;
        if (handshake->fd >= 0)
            pass_to_gate(handshake);
    }
}

static void add_handshake(struct handshakes *handshakes, const struct tcp_segment *syn)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct handshake *handshake = malloc(sizeof(*handshake));
    if (!handshake)
        return;
    *handshake = (struct handshake){
        .all = handshakes,
        .next = handshakes->first,
        .link = &handshakes->first,
        .id = handshakes->last_id = handshakes->last_id % UINT32_MAX + 1,
        .syn = *syn,
        .fd = -1,
        .watch = { .ready = on_connected, .owner = handshake },
    };
    if (handshake->next)
        handshake->next->link = &handshake->next;
    else if (handshakes->diagnostics >= 0)
        timer_start(handshakes->listeners->loop, &handshakes->recheck, RECHECK_EVERY_MS);
    handshakes->first = handshake;
    handshakes->count++;
    endpoint_put(&body, &syn->to);
    channel_post(handshakes->listeners->channel, GATE_REACH, handshake->id, &body);
}

/* A SYN that is passed over here is sent again by its client, as one is that meets a full queue. */
static void take_syn(struct handshakes *handshakes, const struct tcp_segment *syn)
{
    if (!listeners_cover(handshakes->listeners, &syn->to))
        return;
    for (struct handshake *known = handshakes->first; known; known = known->next) {
        if (endpoint_equal(&known->syn.from, &syn->from) && endpoint_equal(&known->syn.to, &syn->to)) {
            known->syn.sequence = syn->sequence;
            return;
        }
    }
    if (handshakes->count < GATE_MAX_CONNECTIONS && client_waits(handshakes, syn))
        add_handshake(handshakes, syn);
}

static void read_syns(struct handshakes *handshakes, size_t family)
{
    struct tcp_segment syn;
    for (int i = 0; i < SYNS_AT_ONCE && tcp_segments_read(handshakes->watches[family].fd, &syn); i++)
        take_syn(handshakes, &syn);
}

static void on_ipv4(void *owner, short revents)
{
    (void)revents;
    read_syns(owner, TCP_FAMILY_IPV4);
}

static void on_ipv6(void *owner, short revents)
{
    (void)revents;
    read_syns(owner, TCP_FAMILY_IPV6);
}

void handshakes_open(struct handshakes *handshakes, struct listeners *listeners, const int sockets[TCP_FAMILY_COUNT])
{
    *handshakes = (struct handshakes){
        .listeners = listeners,
        .watches = { [TCP_FAMILY_IPV4] = { .ready = on_ipv4, .owner = handshakes },
                     [TCP_FAMILY_IPV6] = { .ready = on_ipv6, .owner = handshakes } },
        .diagnostics = sockets[TCP_FAMILY_IPV4] < 0 ? -1 : tcp_state_open(),
        .recheck = { .due = recheck, .owner = handshakes },
    };
    for (size_t i = 0; i < TCP_FAMILY_COUNT; i++) {
        listeners->drops_syns[i] = sockets[i] >= 0;
        if (sockets[i] >= 0)
            watch_set(listeners->loop, &handshakes->watches[i], sockets[i], POLLIN);
    }
}
