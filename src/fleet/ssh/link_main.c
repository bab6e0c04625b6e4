/* cordon-link: the caller's end of one link to a host. It is a process of its own so that the link stays up while its
 * caller is stopped or busy, and it ends when its caller's socket does. */
#include "base/scope.h"
#include "client/host_link.h"
#include "fleet/ssh/link_streams.h"
#include "fleet/ssh/session.h"
#include "fleet/wire/link_relay.h"
#include "os/helper.h"
#include "policy/config.h"
#include "protocol/tunnel.h"

#include <signal.h>

struct link {
    struct loop loop;
    struct config config;
    const struct host *host;
    struct ssh_session *session;
    struct link_relay relay;
    struct watch caller_watch;
    struct timer exit_timer;
    bool started, sending, greeted, wire_ended;
    int status; /* ssh's, once there is no session */
    cordon_error cause;
};

static void listen_to_caller(struct link *link)
{
    if (link->started)
        return;
    link->started = true;
    watch_stop(&link->caller_watch);
    link_relay_open_socket(&link->relay, HELPER_SOCKET_FD, NULL);
}

/* Once a request may have arrived, it has not been refused: nobody knows what became of it. */
static void fail_link(struct link *link, const cordon_error *cause)
{
    cordon_error reported = *cause;
    reported.system_errno = EHOSTUNREACH;
    if (link->sending && (link->greeted || reported.code == CORDON_ERROR_UNAVAILABLE))
        reported.code = CORDON_ERROR_TIMEOUT;
    else if (reported.code == CORDON_ERROR_NOT_FOUND)
        reported.code = CORDON_ERROR_UNAVAILABLE; /* it is not the sandbox that is missing */
    timer_stop(&link->exit_timer);
    listen_to_caller(link);
    link_relay_end(&link->relay, &reported);
}

/* Only ssh's exit tells a host that closed the link from a connection that broke. */
static void finish(void *owner)
{
    struct link *link = owner;
    timer_stop(&link->exit_timer);
    if (link->session)
        ssh_session_fail_silent(link->host, link->host->timeout_ms, &link->cause);
    else if (link->status > 0)
        error_set(&link->cause, CORDON_ERROR_SYSTEM, "Cordon on host '%s' ended with status %d", link->host->name,
                  link->status);
    if (link->session || link->status != 0)
        fail_link(link, &link->cause);
    else
        link_relay_end(&link->relay, NULL);
}

static void on_lost(void *owner, bool silent)
{
    struct link *link = owner;
    link->wire_ended = true;
    if (silent || !link->session)
        finish(link);
    else
        timer_start(&link->loop, &link->exit_timer, link->host->timeout_ms);
}

static void open_wire(struct link *link, int read_fd, int write_fd)
{
    if (link_relay_open_wire(&link->relay, read_fd, write_fd, &link->cause) < 0) {
        fail_link(link, &link->cause);
        return;
    }
    tunnel_narrow_streams(link->relay.tunnel, link_streams_mode);
    tunnel_hold_input(link->relay.tunnel, !link->greeted);
    link->sending = true;
    listen_to_caller(link);
}

static void on_greeted(void *owner, int read_fd, int write_fd)
{
    struct link *link = owner;
    link->greeted = true;
    if (!link->sending) {
        open_wire(link, read_fd, write_fd);
        return;
    }
    close(read_fd);
    close(write_fd);
    if (link->relay.tunnel)
        tunnel_hold_input(link->relay.tunnel, false);
}

static void on_ended(void *owner, int status, const cordon_error *cause)
{
    struct link *link = owner;
    ssh_session_free(take_pointer(&link->session));
    link->status = status;
    link->cause = *cause;
    if (!link->greeted || link->wire_ended)
        finish(link);
}

static void on_caller_gone(void *owner, short revents)
{
    struct link *link = owner;
    (void)revents;
    watch_stop(&link->caller_watch);
    link->started = true;
}

static int connect_to(struct link *link, const char *name, const char *id, cordon_error *error)
{
    static const struct ssh_session_handler handler = { on_greeted, on_ended };
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(buffer_free) struct buffer opening = { 0 };
    if (config_load(&link->config, error) < 0 || !(link->host = host_table_find(&link->config.hosts, name, error)))
        return -1;
    link->relay.timeout_ms = link->host->timeout_ms;
    buffer_put_u64(&body, link->host->timeout_ms);
    buffer_put_string(&body, link->host->work_dir);
    buffer_put_string(&body, id);
    if (message_encode(&(struct message){ .type = REMOTE_LINK }, &body, &opening, error) < 0)
        return -1;
    link->session = ssh_session_start(&link->loop, link->host, NULL, &opening, &handler, link, error);
    /* A request to a keeper goes ahead of the greeting, which saves a round trip. */
    int read_fd;
    int write_fd;
    if (link->session && id[0] && ssh_session_dup_early(link->session, &read_fd, &write_fd))
        open_wire(link, read_fd, write_fd);
    return link->session ? 0 : -1;
}

int link_main(int argc, char **argv)
{
    static struct link link;
    if (argc != 3)
        return 2;
    (void)signal(SIGPIPE, SIG_IGN);
    link.relay =
        (struct link_relay){ .loop = &link.loop, .lost = on_lost, .owner = &link, .forward = link_streams_forward };
    link.relay.disconnect_message = argv[2][0] ? 0 : REMOTE_DISCONNECT;
    link.exit_timer = (struct timer){ .due = finish, .owner = &link };
    link.caller_watch = (struct watch){ .ready = on_caller_gone, .owner = &link };
    watch_set(&link.loop, &link.caller_watch, HELPER_SOCKET_FD, POLLHUP);
    if (connect_to(&link, argv[1], argv[2], &link.cause) < 0)
        fail_link(&link, &link.cause);
    link_relay_run(&link.relay, &link.started);
    ssh_session_free(link.session);
    return 0;
}
