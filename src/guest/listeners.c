#include "guest/listeners.h"

#include "base/scope.h"
#include "os/poll_set.h"
#include "os/socket_options.h"
#include "protocol/error_code.h"
#include "protocol/gate.h"

#include <sys/resource.h>

enum { READY_AT_ONCE = 16, PAUSE_MS = 2, SPARE_DESCRIPTORS = 64 };

bool listeners_may_keep(int newest)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)newest + SPARE_DESCRIPTORS <= limit.rlim_cur)
        return true;
    errno = EMFILE;
    return false;
}

int listeners_socket_at(const struct endpoint *endpoint, int type)
{
    union socket_address address;
    socklen_t size = endpoint_to_socket(endpoint, &address);
    AUTO_CLOSE int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || !listeners_may_keep(fd))
        return -1;
    socket_tune_for_loopback(fd);
    (void)socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    (void)socket_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1); /* see shared_ports.h */
    if (address.any.sa_family == AF_INET6) {
        (void)socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
        socket_allow_any_address(fd); /* for IPv6, a local route does not make an address bindable */
    }
    return bind(fd, &address.any, size) < 0 ? -1 : take_fd(&fd);
}

static void report_failure(struct listeners *listeners, const struct endpoint *endpoint, int cause)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    /* Where there is no IPv6, no client can be missing it either. */
    if (address_equal(&endpoint->address, &address_loopback_ipv6) && (cause == EAFNOSUPPORT || cause == EADDRNOTAVAIL))
        return;
    endpoint_put(&body, endpoint);
    buffer_put_u16(&body, error_code_from_errno(cause));
    channel_post(listeners->channel, GATE_CANNOT_LISTEN, 0, &body);
}

int listeners_bind(struct listeners *listeners, const struct endpoint *endpoint, int type)
{
    AUTO_CLOSE int fd = listeners_socket_at(endpoint, type);
    if (fd >= 0 && (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0))
        return take_fd(&fd);
    report_failure(listeners, endpoint, errno);
    return -1;
}

static int drop_syns(const struct listeners *listeners, int fd, enum tcp_family family)
{
    return listeners->drops_syns[family] ? tcp_segments_drop_syns(fd, family) : 0;
}

static bool has_listener(const struct listeners *listeners, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (endpoint_equal(&listeners->endpoints[i], endpoint))
            return true;
    return false;
}

bool listeners_add(struct listeners *listeners, const struct endpoint *endpoint)
{
    if (has_listener(listeners, endpoint))
        return true;
    if (listeners->count == LISTENERS_MAX) {
        report_failure(listeners, endpoint, EMFILE);
        return false;
    }
    AUTO_CLOSE int fd = listeners_bind(listeners, endpoint, SOCK_STREAM);
    if (fd < 0)
        return false;
    struct endpoint *added = NULL;
    if (drop_syns(listeners, fd, tcp_family_of(&endpoint->address)) < 0 ||
        poll_set_add(listeners->poller, fd, POLLIN, (union poll_tag){ .number = fd }) < 0 ||
        !(added = array_append(&listeners->endpoints, &listeners->count, sizeof(*added)))) {
        report_failure(listeners, endpoint, errno);
        return false;
    }
    *added = *endpoint;
    take_fd(&fd); /* the poller's, for good */
    return true;
}

bool listeners_cover_port(const struct listeners *listeners, uint16_t port)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->endpoints[i].port == port && address_is_unspecified(&listeners->endpoints[i].address))
            return true;
    return false;
}

bool listeners_cover(const struct listeners *listeners, const struct endpoint *endpoint)
{
    struct address any = address_is_ipv4(&endpoint->address) ? address_from_ipv4(0) : (struct address){ 0 };
    return has_listener(listeners, endpoint) || has_listener(listeners, &(struct endpoint){ any, endpoint->port });
}

/* False if the connection has to wait in the listener's queue. */
static bool pass_connection(struct listeners *listeners, int listener)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    union socket_address own = { 0 };
    struct endpoint dialled;
    if (channel_backlog_bytes(listeners->channel))
        return false;
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
    if (getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }) < 0 || !endpoint_from_socket(&own, &dialled))
        return true;
    struct message message = { .type = GATE_CONNECTION };
    endpoint_put(&body, &dialled);
    message_add_fd(&message, take_fd(&fd));
    channel_send(listeners->channel, &message, &body);
    return true;
}

/* Passes one connection from each listener that has any. Returns whether there may be more to pass now. */
static bool pass_round(struct listeners *listeners)
{
    struct poll_ready ready[READY_AT_ONCE];
    int count = poll_set_wait(listeners->poller, ready, READY_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        if (!pass_connection(listeners, ready[i].tag.number)) {
            watch_stop(&listeners->watch);
            timer_start(listeners->loop, &listeners->pause, PAUSE_MS);
            return false;
        }
    }
    return count > 0;
}

static void on_connection(void *owner, short revents)
{
    (void)revents;
    pass_round(owner);
}

void listeners_catch_up(struct listeners *listeners)
{
    for (int rounds = 0; rounds < GATE_MAX_CONNECTIONS && pass_round(listeners);)
        rounds++;
}

static void resume(void *owner)
{
    struct listeners *listeners = owner;
    watch_set(listeners->loop, &listeners->watch, listeners->poller, POLLIN);
}

int listeners_open(struct listeners *listeners, struct loop *loop, struct channel *channel, cordon_error *error)
{
    *listeners = (struct listeners){
        .loop = loop,
        .channel = channel,
        .poller = poll_set_open(),
        .watch = { .ready = on_connection, .owner = listeners },
        .pause = { .due = resume, .owner = listeners },
    };
    if (listeners->poller < 0)
        return fail_errno(error, "watch for outward connections");
    resume(listeners);
    return 0;
}
