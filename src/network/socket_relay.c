#include "network/socket_relay.h"

#include "base/scope.h"
#include "os/poll_set.h"
#include "os/socket_options.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

enum { COPY_BYTES = 256 * 1024, INSPECT_BYTES = 4096 };
enum { HALF_CLOSED_PROBE_S = 60, FLUSH_MAX_STEPS = 16, EVENTS_PER_TURN = 32 };

enum step { STEP_MOVED, STEP_NEEDS_INPUT, STEP_NEEDS_ROOM, STEP_ENDED, STEP_FAILED };

void socket_relay_pool_close(struct socket_relay_pool *pool)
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

static enum step after_writing(struct socket_flow *flow, ssize_t sent, size_t size)
{
    if (sent < 0)
        return would_block() ? STEP_NEEDS_ROOM : STEP_FAILED;
    flow->relay->pool->bytes_moved += (uint64_t)sent;
    flow->relay->bulk_bytes += (uint64_t)sent;
    return (size_t)sent < size ? STEP_NEEDS_ROOM : STEP_MOVED;
}

static enum step send_first(struct socket_flow *flow)
{
    ssize_t sent = send(flow->to, flow->first.data, flow->first.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    enum step step = after_writing(flow, sent, flow->first.size);
    if (step == STEP_MOVED)
        buffer_free(&flow->first);
    else if (sent > 0)
        buffer_drop_front(&flow->first, (size_t)sent);
    return step;
}

static enum step inspect_input(struct socket_flow *flow)
{
    struct socket_relay *relay = flow->relay;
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
static enum step copy_input(struct socket_flow *flow)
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

static enum step splice_input(struct socket_flow *flow)
{
    if (!flow->pipe.held_bytes) {
        ssize_t got = splice_pipe_fill(&flow->pipe, flow->from);
        /* A splice stops at urgent data as if at the end, which only an ordinary read gets past. */
        if (got <= 0)
            return got == 0 || would_block() ? copy_input(flow) : STEP_FAILED;
    }
    size_t size = flow->pipe.held_bytes;
    return after_writing(flow, splice_pipe_drain(&flow->pipe, flow->to), size);
}

static enum step take_step(struct socket_flow *flow)
{
    if (flow == &flow->relay->outward && flow->relay->inspect)
        return inspect_input(flow);
    if (flow->first.size)
        return send_first(flow);
    return flow->pipe.is_open ? splice_input(flow) : copy_input(flow);
}

static struct socket_flow *opposite(struct socket_flow *flow)
{
    return flow == &flow->relay->outward ? &flow->relay->inward : &flow->relay->outward;
}

static int watch_socket(struct socket_flow *flow, unsigned events)
{
    const union poll_tag tag = { .pointer = flow };
    if (events == flow->watched)
        return 0;
    int set = flow->relay->pool->watch.fd;
    /* A socket that is left in with no events would still report its hang-up, again and again. */
    int status = events ? (flow->watched ? poll_set_change : poll_set_add)(set, flow->from, events, tag)
                        : poll_set_remove(set, flow->from);
    if (status == 0)
        flow->watched = events;
    return status;
}

static unsigned awaited_events(struct socket_flow *flow)
{
    unsigned input = flow->needs_room ? 0 : POLLIN;
    return (flow->ended ? POLLHUP : input) | (opposite(flow)->needs_room ? POLLOUT : 0);
}

static int watch_sockets(struct socket_relay *relay)
{
    return watch_socket(&relay->outward, awaited_events(&relay->outward)) < 0
               ? -1
               : watch_socket(&relay->inward, awaited_events(&relay->inward));
}

static void pass_end_on(struct socket_flow *flow)
{
    shutdown(flow->to, SHUT_WR);
    /* A peer that has gone looks like one that has half-closed, until something is sent to it. */
    socket_keep_alive(flow->from, HALF_CLOSED_PROBE_S);
}

/* A server that refuses an upload says why before it hangs up, and the client should hear that. */
static void flush_after_failure(struct socket_flow *flow)
{
    for (int steps = 0; !flow->ended && steps < FLUSH_MAX_STEPS && take_step(flow) == STEP_MOVED;)
        steps++;
}

/* False if the relay has failed. */
static bool advance(struct socket_flow *flow)
{
    enum step step = take_step(flow);
    flow->needs_room = step == STEP_NEEDS_ROOM;
    flow->ended = step == STEP_ENDED;
    if (flow->ended && !opposite(flow)->ended)
        pass_end_on(flow);
    if (step == STEP_FAILED)
        flush_after_failure(opposite(flow));
    return step != STEP_FAILED;
}

static void report_if_busy(struct socket_relay *relay)
{
    if (!relay->busy || relay->bulk_bytes < SOCKET_RELAY_BULK_BYTES || relay->inspect || relay->outward.first.size ||
        relay->inward.first.size)
        return;
    relay->bulk_bytes = 0;
    relay->busy(relay->owner);
}

static void serve_socket(struct socket_flow *flow, short events)
{
    struct socket_relay *relay = flow->relay;
    struct socket_flow *other = opposite(flow);
    bool hung_up = events & (POLLHUP | POLLERR);
    bool readable = !flow->ended && !flow->needs_room && (hung_up || (events & POLLIN));
    bool writable = other->needs_room && (hung_up || (events & POLLOUT));
    bool gone = flow->ended && hung_up;
    bool failed = !gone && ((readable && !advance(flow)) || (writable && !advance(other)));
    if (failed || gone || (flow->ended && other->ended))
        relay->done(relay->owner, failed);
    else if (watch_sockets(relay) < 0)
        relay->done(relay->owner, true);
    else
        report_if_busy(relay);
}

/* One event at a time, since serving it may free the relay that the next one is for. */
static void on_events(void *owner, short revents)
{
    struct socket_relay_pool *pool = owner;
    struct poll_ready event;
    (void)revents;
    for (int count = 0; count < EVENTS_PER_TURN && poll_set_wait(pool->watch.fd, &event, 1, 0) == 1; count++)
        serve_socket(event.tag.pointer, event.events);
}

static int open_pool(struct socket_relay_pool *pool)
{
    int poller = poll_set_open();
    if (poller < 0)
        return -1;
    pool->watch = (struct watch){ .ready = on_events, .owner = pool };
    watch_set(pool->loop, &pool->watch, poller, POLLIN);
    return 0;
}

int socket_relay_start(struct socket_relay *relay, struct socket_relay_pool *pool, int inside, int outside,
                       struct buffer *received)
{
    if (!pool->watch.loop && open_pool(pool) < 0)
        return -1;
    relay->pool = pool;
    relay->outward = (struct socket_flow){ .relay = relay, .from = inside, .to = outside };
    relay->inward = (struct socket_flow){ .relay = relay, .from = outside, .to = inside };
    if (pool->splices) {
        splice_pipe_open(&relay->outward.pipe);
        splice_pipe_open(&relay->inward.pipe);
    }
    if (received && received->size) {
        relay->inward.first = *received;
        relay->inward.needs_room = true;
        *received = (struct buffer){ 0 };
    }
    /* Each sender has made its own choice about gathering small writes; a second one here would only add delay. On a
     * tunnel's Unix socket this fails, and is not needed. */
    (void)socket_set_option(inside, IPPROTO_TCP, TCP_NODELAY, 1);
    (void)socket_set_option(outside, IPPROTO_TCP, TCP_NODELAY, 1);
    return watch_sockets(relay);
}

/* Closing the socket is not enough to unwatch it, since another process may hold it too. */
static void stop_flow(struct socket_flow *flow)
{
    watch_socket(flow, 0);
    buffer_free(&flow->first);
    splice_pipe_close(&flow->pipe);
}

void socket_relay_stop(struct socket_relay *relay)
{
    stop_flow(&relay->outward);
    stop_flow(&relay->inward);
}
