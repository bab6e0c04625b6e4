#include "network/socket_relay.h"

#include "base/scope.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { COPY_BYTES = 256 * 1024, PIPE_BYTES = 1 << 20, INSPECT_BYTES = 4096 };
enum { HALF_CLOSED_PROBE_S = 60, LAST_WORDS_MAX_STEPS = 16, EVENTS_PER_TURN = 32 };

enum step { STEP_MOVED, STEP_NEEDS_INPUT, STEP_NEEDS_ROOM, STEP_ENDED, STEP_FAILED };

void relay_pool_close(struct relay_pool *pool)
{
    if (pool->watch.loop)
        close(pool->watch.fd);
    watch_stop(&pool->watch);
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static enum step after_reading_nothing(ssize_t got)
{
    if (got == 0)
        return STEP_ENDED;
    return would_block() ? STEP_NEEDS_INPUT : STEP_FAILED;
}

static enum step after_writing(struct flow *flow, ssize_t sent, size_t size)
{
    if (sent < 0)
        return would_block() ? STEP_NEEDS_ROOM : STEP_FAILED;
    flow->relay->pool->bytes_moved += (uint64_t)sent;
    flow->relay->bulk_bytes += (uint64_t)sent;
    return (size_t)sent < size ? STEP_NEEDS_ROOM : STEP_MOVED;
}

static enum step send_first(struct flow *flow)
{
    ssize_t sent = send(flow->to, flow->first.data, flow->first.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    enum step step = after_writing(flow, sent, flow->first.size);
    if (step == STEP_MOVED)
        buffer_free(&flow->first);
    else if (sent > 0)
        buffer_drop_front(&flow->first, (size_t)sent);
    return step;
}

static enum step inspect_input(struct flow *flow)
{
    struct relay *relay = flow->relay;
    char *room = buffer_reserve(&flow->first, INSPECT_BYTES);
    if (!room)
        return STEP_FAILED;
    ssize_t got = recv(flow->from, room, INSPECT_BYTES, MSG_DONTWAIT);
    if (got <= 0)
        return got == 0 && flow->first.size ? STEP_FAILED : after_reading_nothing(got);
    buffer_commit(&flow->first, (size_t)got);
    enum inspection inspection = relay->inspect(relay->owner, cursor_over(flow->first.data, flow->first.size));
    if (inspection != INSPECTION_PASSED)
        return inspection == INSPECTION_FAILED ? STEP_FAILED : STEP_NEEDS_INPUT;
    relay->inspect = NULL;
    return send_first(flow);
}

/* Takes from the input only what the output accepted, so that nothing has to be held. MSG_TRUNC spares TCP a second
 * copy. */
static enum step copy_input(struct flow *flow)
{
    char chunk[COPY_BYTES];
    ssize_t got = recv(flow->from, chunk, sizeof(chunk), MSG_DONTWAIT | MSG_PEEK);
    if (got <= 0)
        return after_reading_nothing(got);
    ssize_t sent = send(flow->to, chunk, (size_t)got, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0 && recv(flow->from, chunk, (size_t)sent, MSG_DONTWAIT | MSG_TRUNC) != sent)
        return STEP_FAILED;
    return after_writing(flow, sent, (size_t)got);
}

static enum step splice_input(struct flow *flow)
{
    if (!flow->piped_bytes) {
        ssize_t got = splice(flow->from, NULL, flow->pipe[1], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
        /* A splice stops at urgent data as if at the end, which only an ordinary read gets past. */
        if (got <= 0)
            return got == 0 || would_block() ? copy_input(flow) : STEP_FAILED;
        flow->piped_bytes = (size_t)got;
    }
    ssize_t sent = splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped_bytes, SPLICE_F_NONBLOCK);
    enum step step = after_writing(flow, sent, flow->piped_bytes);
    flow->piped_bytes -= sent > 0 ? (size_t)sent : 0;
    return step;
}

static enum step take_step(struct flow *flow)
{
    if (flow == &flow->relay->outward && flow->relay->inspect)
        return inspect_input(flow);
    if (flow->first.size)
        return send_first(flow);
    return flow->has_pipe ? splice_input(flow) : copy_input(flow);
}

static struct flow *opposite(struct flow *flow)
{
    return flow == &flow->relay->outward ? &flow->relay->inward : &flow->relay->outward;
}

/* These are TCP's; on a tunnel's stand-in they fail, and are not needed. */
static void set_option(int socket, int level, int name, int value)
{
    (void)setsockopt(socket, level, name, &value, sizeof(value));
}

static int watch_socket(struct flow *flow, uint32_t events)
{
    struct epoll_event interest = { .events = events, .data.ptr = flow };
    int change = flow->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (events == flow->watched)
        return 0;
    /* A socket that is left in with no events would still report its hang-up, again and again. */
    if (epoll_ctl(flow->relay->pool->watch.fd, events ? change : EPOLL_CTL_DEL, flow->from, &interest) < 0)
        return -1;
    flow->watched = events;
    return 0;
}

static uint32_t awaited_events(struct flow *flow)
{
    uint32_t input = flow->needs_room ? 0 : EPOLLIN;
    return (flow->ended ? EPOLLHUP : input) | (opposite(flow)->needs_room ? EPOLLOUT : 0);
}

static int watch_sockets(struct relay *relay)
{
    return watch_socket(&relay->outward, awaited_events(&relay->outward)) < 0
               ? -1
               : watch_socket(&relay->inward, awaited_events(&relay->inward));
}

static void pass_end_on(struct flow *flow)
{
    shutdown(flow->to, SHUT_WR);
    /* A peer that has gone looks like one that has half-closed, until something is sent to it. */
    set_option(flow->from, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(flow->from, IPPROTO_TCP, TCP_KEEPIDLE, HALF_CLOSED_PROBE_S);
}

/* A server that refuses an upload says why before it hangs up, and the client should hear that. */
static void pass_last_words(struct flow *flow)
{
    for (int steps = 0; !flow->ended && steps < LAST_WORDS_MAX_STEPS && take_step(flow) == STEP_MOVED;)
        steps++;
}

/* False if the relay has failed. */
static bool advance(struct flow *flow)
{
    enum step step = take_step(flow);
    flow->needs_room = step == STEP_NEEDS_ROOM;
    flow->ended = step == STEP_ENDED;
    if (flow->ended && !opposite(flow)->ended)
        pass_end_on(flow);
    if (step == STEP_FAILED)
        pass_last_words(opposite(flow));
    return step != STEP_FAILED;
}

static void tell_if_busy(struct relay *relay)
{
    if (!relay->busy || relay->bulk_bytes < RELAY_BULK_BYTES || relay->inspect || relay->outward.first.size ||
        relay->inward.first.size)
        return;
    relay->bulk_bytes = 0;
    relay->busy(relay->owner);
}

static void serve_socket(struct flow *flow, uint32_t events)
{
    struct relay *relay = flow->relay;
    struct flow *other = opposite(flow);
    bool hung_up = events & (EPOLLHUP | EPOLLERR);
    bool readable = !flow->ended && !flow->needs_room && (hung_up || (events & EPOLLIN));
    bool writable = other->needs_room && (hung_up || (events & EPOLLOUT));
    bool gone = flow->ended && hung_up;
    bool failed = !gone && ((readable && !advance(flow)) || (writable && !advance(other)));
    if (failed || gone || (flow->ended && other->ended))
        relay->done(relay->owner, failed);
    else if (watch_sockets(relay) < 0)
        relay->done(relay->owner, true);
    else
        tell_if_busy(relay);
}

/* One event at a time, since serving it may free the relay that the next one is for. */
static void on_events(void *owner, short revents)
{
    struct relay_pool *pool = owner;
    struct epoll_event event;
    (void)revents;
    for (int count = 0; count < EVENTS_PER_TURN && epoll_wait(pool->watch.fd, &event, 1, 0) == 1; count++)
        serve_socket(event.data.ptr, event.events);
}

static int open_pool(struct relay_pool *pool)
{
    int poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0)
        return -1;
    pool->watch = (struct watch){ .ready = on_events, .owner = pool };
    watch_set(pool->loop, &pool->watch, poller, POLLIN);
    return 0;
}

/* Without a pipe the flow is copied, and a user who has many pipes gets only a small one. */
static void open_pipe(struct flow *flow)
{
    flow->has_pipe = pipe2(flow->pipe, O_CLOEXEC) == 0;
    if (flow->has_pipe)
        (void)fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE_BYTES);
}

int relay_start(struct relay *relay, struct relay_pool *pool, int inside, int outside, struct buffer *greeting)
{
    if (!pool->watch.loop && open_pool(pool) < 0)
        return -1;
    relay->pool = pool;
    relay->outward = (struct flow){ .relay = relay, .from = inside, .to = outside };
    relay->inward = (struct flow){ .relay = relay, .from = outside, .to = inside };
    if (pool->splices) {
        open_pipe(&relay->outward);
        open_pipe(&relay->inward);
    }
    if (greeting && greeting->size) {
        relay->inward.first = *greeting;
        relay->inward.needs_room = true;
        *greeting = (struct buffer){ 0 };
    }
    /* Each sender has made its own choice about gathering small writes; a second one here would only add delay. */
    set_option(inside, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(outside, IPPROTO_TCP, TCP_NODELAY, 1);
    return watch_sockets(relay);
}

/* Closing the socket is not enough to unwatch it, since another process may hold it too. */
static void stop_flow(struct flow *flow)
{
    watch_socket(flow, 0);
    buffer_free(&flow->first);
    for (size_t i = 0; flow->has_pipe && i < COUNT_OF(flow->pipe); i++)
        close_fd(&flow->pipe[i]);
    flow->has_pipe = false;
}

void relay_stop(struct relay *relay)
{
    stop_flow(&relay->outward);
    stop_flow(&relay->inward);
}

int socket_option(int fd, int name)
{
    int value = -1;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) }) < 0 ? -1 : value;
}

void socket_doom(int fd)
{
    if (fd >= 0)
        (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 }, sizeof(struct linger));
}

void socket_reset(int *fd)
{
    socket_doom(*fd);
    close_fd(fd);
}
