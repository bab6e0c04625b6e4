#include "guest/published_ports.h"

#include "base/list.h"
#include "base/scope.h"
#include "guest/linux/calls/caller.h"
#include "os/tcp_state.h"
#include "protocol/gate.h"

#include <string.h>

enum { RECHECK_EVERY_MS = 100, MAX_WAITING_CALLS = 1024 };

struct watched_port {
    uint16_t number;
    bool served;
};

static void set_served(struct published_ports *published, struct watched_port *port, bool served)
{
    if (port->served != served)
        channel_post_number(published->listeners->channel, served ? GATE_SERVED : GATE_UNSERVED, 0, port->number);
    port->served = served;
}

static bool is_served_at(const struct published_ports *published, const struct address *address, uint16_t port)
{
    return tcp_state_is_listening(published->diagnostics, &(struct endpoint){ *address, port });
}

static void recheck(void *owner)
{
    struct published_ports *published = owner;
    for (size_t i = 0; i < published->count && !published->waiting_count; i++) {
        struct watched_port *port = &published->ports[i];
        set_served(published, port,
                   is_served_at(published, &address_loopback_ipv4, port->number) ||
                       is_served_at(published, &address_loopback_ipv6, port->number));
    }
    timer_start(published->listeners->loop, &published->recheck, RECHECK_EVERY_MS);
}

/* Where an engine keeps the caller's socket from the guest, it may be for any port. */
static bool announce(struct published_ports *published, const struct notification *call)
{
    union socket_address own = { 0 };
    struct endpoint bound = { 0 };
    AUTO_CLOSE int fd = caller_copy_fd(call, (int)call->args[0]);
    if (fd >= 0 && getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }) == 0)
        (void)endpoint_from_socket(&own, &bound);
    bool concerned = false;
    for (struct watched_port *port = published->ports; port < published->ports + published->count; port++) {
        if (fd < 0 || port->number == bound.port) {
            set_served(published, port, true);
            concerned = true;
        }
    }
    return concerned;
}

static void on_listen(void *owner, const struct notification *call)
{
    struct published_ports *published = owner;
    struct notification *kept = announce(published, call) && published->waiting_count < MAX_WAITING_CALLS
                                    ? array_append(&published->waiting, &published->waiting_count, sizeof(*kept))
                                    : NULL;
    if (!kept) {
        notify_continue(call);
        return;
    }
    *kept = *call;
    channel_post(published->listeners->channel, GATE_CONFIRM, 0, NULL);
}

void published_ports_confirm(struct published_ports *published)
{
    if (!published->waiting_count)
        return;
    notify_continue(published->waiting);
    memmove(published->waiting, published->waiting + 1, --published->waiting_count * sizeof(*published->waiting));
    timer_start(published->listeners->loop, &published->recheck, RECHECK_EVERY_MS);
}

int published_ports_watch(struct published_ports *published, struct listeners *listeners, struct cursor *list,
                          cordon_error *error)
{
    *published = (struct published_ports){
        .listeners = listeners,
        .diagnostics = tcp_state_open(),
        .recheck = { .due = recheck, .owner = published },
    };
    if (published->diagnostics < 0)
        return 0;
    for (uint16_t count = cursor_u16(list); count; count--) {
        struct watched_port *port = array_append(&published->ports, &published->count, sizeof(*port));
        if (!port)
            return fail_memory(error);
        *port = (struct watched_port){ .number = cursor_u16(list) };
    }
    recheck(published);
    int status = notify_register(listeners->loop, CALL_LISTEN, NOTIFY_IF_POSSIBLE, on_listen, published, error);
    return status < 0 ? status : 1;
}
