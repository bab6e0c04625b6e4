#include "network/dial.h"

#include "base/scope.h"
#include "os/socket_options.h"

#include <string.h>

static void end_attempt(struct dial_attempt *attempt)
{
    if (!attempt->dial)
        return;
    watch_stop(&attempt->watch);
    close_fd(&attempt->fd);
    attempt->dial = NULL;
}

static struct dial_attempt *find_attempt(struct dial *dial, bool in_use)
{
    for (size_t i = 0; i < COUNT_OF(dial->attempts); i++)
        if ((dial->attempts[i].dial != NULL) == in_use)
            return &dial->attempts[i];
    return NULL;
}

static void on_outcome(void *owner, short revents)
{
    struct dial_attempt *attempt = owner;
    struct dial *dial = attempt->dial;
    socklen_t size = sizeof(dial->cause);
    (void)revents;
    if (getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &dial->cause, &size) < 0)
        dial->cause = errno;
    if (dial->cause) {
        end_attempt(attempt);
        timer_start(dial->loop, &dial->stagger, 0);
        return;
    }
    int socket = take_fd(&attempt->fd);
    dial_stop(dial);
    dial->done(dial->owner, socket, 0);
}

/* Keeps the resolver's order within each family, and takes the families in turn. */
static struct address next_address(struct dial *dial)
{
    struct addresses *untried = &dial->untried;
    size_t chosen = 0;
    while (chosen < untried->count && address_is_ipv4(&untried->items[chosen]) == dial->last_was_ipv4)
        chosen++;
    chosen %= untried->count;
    struct address address = untried->items[chosen];
    memmove(&untried->items[chosen], &untried->items[chosen + 1], (--untried->count - chosen) * sizeof(address));
    dial->last_was_ipv4 = address_is_ipv4(&address);
    return address;
}

static bool begin_attempt(struct dial *dial, struct dial_attempt *attempt)
{
    union socket_address target;
    struct endpoint server = { next_address(dial), dial->port };
    socklen_t size = endpoint_to_socket(&server, &target);
    AUTO_CLOSE int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && address_is_loopback(&server.address))
        socket_tune_for_loopback(fd);
    if (fd < 0 || (connect(fd, &target.any, size) < 0 && errno != EINPROGRESS)) {
        dial->cause = errno;
        return false;
    }
    *attempt = (struct dial_attempt){ dial, take_fd(&fd), { .ready = on_outcome, .owner = attempt } };
    watch_set(dial->loop, &attempt->watch, attempt->fd, POLLOUT);
    return true;
}

static void try_next(void *owner)
{
    struct dial *dial = owner;
    struct dial_attempt *attempt = find_attempt(dial, false);
    while (attempt && dial->untried.count) {
        if (begin_attempt(dial, attempt)) {
            if (dial->untried.count)
                timer_start(dial->loop, &dial->stagger, DIAL_STAGGER_MS);
            return;
        }
    }
    if (!find_attempt(dial, true))
        dial->done(dial->owner, -1, dial->cause);
}

void dial_start(struct dial *dial, struct loop *loop, const struct addresses *addresses, uint16_t port)
{
    dial->loop = loop;
    dial->untried = *addresses;
    dial->port = port;
    dial->cause = EHOSTUNREACH;
    dial->last_was_ipv4 = !address_is_ipv4(&addresses->items[0]);
    dial->stagger = (struct timer){ .due = try_next, .owner = dial };
    timer_start(loop, &dial->stagger, 0);
}

void dial_stop(struct dial *dial)
{
    timer_stop(&dial->stagger);
    for (size_t i = 0; i < COUNT_OF(dial->attempts); i++)
        end_attempt(&dial->attempts[i]);
}
