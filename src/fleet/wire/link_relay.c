#include "fleet/wire/link_relay.h"

#include "base/scope.h"
#include "fleet/wire/protocol.h"
#include "protocol/file_api.h"
#include "protocol/keeper.h"
#include "protocol/tunnel.h"

#include <fcntl.h>

enum { MAX_SILENT_BEATS = 4 };

static void post_failure(struct link_relay *relay, struct channel *channel)
{
    unsigned range = relay->type & RANGE_MASK;
    uint16_t type = range == RANGE_CALLER ? CALLER_FAILED : range == RANGE_SANDBOX ? SANDBOX_FAILED : FILES_FAILED;
    channel_post_error(channel, type, relay->id, &relay->failure);
}

/* Closes what has been flushed, and holds each side back while the other lags. */
static void update(void *owner)
{
    struct link_relay *relay = owner;
    if (relay->near && relay->near_closing && !channel_backlog_bytes(relay->near)) {
        channel_close(take_pointer(&relay->near));
        relay->far_closing = true;
    }
    if (relay->far && relay->far_closing && !channel_backlog_bytes(relay->far))
        channel_close(take_pointer(&relay->far));
    if (relay->near)
        channel_pause(relay->near, relay->far && channel_backlog_bytes(relay->far));
    if (relay->far)
        channel_pause(relay->far, relay->near && channel_backlog_bytes(relay->near));
}

static void note_request(struct link_relay *relay, const struct message *message)
{
    relay->has_request = true;
    relay->type = message->type;
    relay->id = message->id;
}

static int on_near_message(void *owner, struct message *message, cordon_error *error)
{
    struct link_relay *relay = owner;
    (void)error;
    note_request(relay, message);
    bool passed = relay->far;
    if (passed && relay->forward)
        passed = relay->forward(relay->far, message, &relay->failure) == 0;
    else if (passed)
        channel_send(relay->far, message, NULL);
    if (!passed && relay->failure.code && !relay->near_closing) {
        post_failure(relay, relay->near);
        relay->near_closing = true;
    }
    update(relay);
    return 0;
}

static int on_far_message(void *owner, struct message *message, cordon_error *error)
{
    struct link_relay *relay = owner;
    (void)error;
    if (message->type == REMOTE_PING)
        return 0;
    if (relay->near) {
        relay->carries_port |= relay->type == SANDBOX_CONNECT && message->type == SANDBOX_DONE;
        channel_send(relay->near, message, NULL);
    } else if (relay->failure.code && !relay->far_closing) {
        note_request(relay, message);
        post_failure(relay, relay->far);
        relay->far_closing = true;
    }
    update(relay);
    return 0;
}

static void drop_wire(struct link_relay *relay)
{
    timer_stop(&relay->heartbeat);
    timer_stop(&relay->drain_timer);
    watch_stop(&relay->wire_watch);
    if (relay->tunnel)
        close_fd(&relay->wire);
    channel_close(take_pointer(&relay->far));
    tunnel_close(take_pointer(&relay->tunnel));
}

void link_relay_end(struct link_relay *relay, const cordon_error *failure)
{
    if (failure)
        relay->failure = *failure;
    /* Before the streams end, so that whoever sees that can learn why. */
    if (relay->near && failure && relay->has_request && !relay->near_closing)
        post_failure(relay, relay->near);
    relay->near_closing |= !failure || relay->has_request;
    drop_wire(relay);
    update(relay);
}

static void report_lost(struct link_relay *relay, bool silent)
{
    timer_stop(&relay->heartbeat);
    if (relay->lost && relay->near)
        relay->lost(relay->owner, silent);
    else
        link_relay_end(relay, NULL);
}

static void on_near_broken(void *owner, const cordon_error *cause)
{
    struct link_relay *relay = owner;
    (void)cause;
    channel_close(take_pointer(&relay->near));
    if (relay->carries_port) {
        update(relay);
        return;
    }
    if (relay->disconnect_message && relay->far && !relay->far_closing)
        channel_post(relay->far, relay->disconnect_message, 0, NULL);
    relay->far_closing = true;
    /* What is still on its way gets one timeout, whether or not anybody reads it. */
    if (relay->tunnel && relay->lost)
        timer_start(relay->loop, &relay->drain_timer, relay->timeout_ms);
    update(relay);
}

static void on_far_broken(void *owner, const cordon_error *cause)
{
    struct link_relay *relay = owner;
    (void)cause;
    channel_close(take_pointer(&relay->far));
    /* The tunnel still delivers what has arrived. */
    if (relay->carries_port && !relay->near)
        timer_stop(&relay->heartbeat);
    else
        report_lost(relay, false);
}

static void on_drain_timeout(void *owner)
{
    drop_wire(owner);
}

/* Bytes that wait because this side is not reading count too, as it is not the peer who is late. */
static void on_wire_input(void *owner, short revents)
{
    struct link_relay *relay = owner;
    (void)revents;
    relay->silent_beats = 0;
    watch_stop(&relay->wire_watch);
}

static void on_heartbeat(void *owner)
{
    struct link_relay *relay = owner;
    if (++relay->silent_beats > MAX_SILENT_BEATS) {
        report_lost(relay, true);
        return;
    }
    if (relay->far && !relay->far_closing && !channel_backlog_bytes(relay->far))
        channel_post(relay->far, REMOTE_PING, 0, NULL);
    watch_set(relay->loop, &relay->wire_watch, relay->wire, POLLIN);
    timer_start(relay->loop, &relay->heartbeat, relay->timeout_ms / MAX_SILENT_BEATS);
}

int link_relay_open_wire(struct link_relay *relay, int read_fd, int write_fd, cordon_error *error)
{
    static const struct channel_handler handler = { on_far_message, on_far_broken, update };
    AUTO_CLOSE int wire = fcntl(read_fd, F_DUPFD_CLOEXEC, 0);
    int socket;
    if (!(relay->tunnel = tunnel_open(relay->loop, read_fd, write_fd, &socket, error)))
        return -CORDON_ERROR_SYSTEM;
    relay->wire = take_fd(&wire);
    if (!(relay->far = channel_open(relay->loop, socket, &handler, relay, error)))
        return -CORDON_ERROR_SYSTEM;
    if (relay->wire < 0)
        return fail(error, CORDON_ERROR_SYSTEM, "cannot watch the connection: too many open files");
    relay->wire_watch = (struct watch){ .ready = on_wire_input, .owner = relay };
    relay->heartbeat = (struct timer){ .due = on_heartbeat, .owner = relay };
    relay->drain_timer = (struct timer){ .due = on_drain_timeout, .owner = relay };
    watch_set(relay->loop, &relay->wire_watch, relay->wire, POLLIN);
    timer_start(relay->loop, &relay->heartbeat, relay->timeout_ms / MAX_SILENT_BEATS);
    return 0;
}

int link_relay_open_socket(struct link_relay *relay, int socket, cordon_error *error)
{
    static const struct channel_handler handler = { on_near_message, on_near_broken, update };
    relay->near = channel_open(relay->loop, socket, &handler, relay, error);
    return relay->near ? 0 : -CORDON_ERROR_SYSTEM;
}

void link_relay_run(struct link_relay *relay, const bool *started)
{
    while ((!*started || relay->near || (relay->tunnel && !tunnel_finished(relay->tunnel))) &&
           loop_turn(relay->loop, NULL) == 0)
        continue;
    drop_wire(relay);
    channel_close(take_pointer(&relay->near));
}
