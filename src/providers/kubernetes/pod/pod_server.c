#include "providers/kubernetes/pod/pod_server.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/thread.h"
#include "providers/kubernetes/pod/local_socket.h"
#include "providers/kubernetes/resumable_stream.h"

#include <sys/socket.h>

enum {
    SERVICE_STACK_BYTES = 8 << 20,
    JOIN_TIMEOUT_MS = 30 * 1000,
    TICK_MS = 250,
    KEEPER_GRACE_MS = 60 * 1000, /* past the deadline, for a keeper that is attached to end the sandbox in order */
};

#define JOIN_SOCKET POD_RUN "/join" /* in a volume that the sandbox does not have */

struct server_state {
    struct pod_server *server;
    int (*serve)(struct pod_server *, cordon_error *);
    struct loop loop;
    struct resumable_stream stream;
    int listener, joiner;
    struct watch listener_watch;
    struct timer tick;
    uint64_t connected_ms;
};

int pod_server_join(cordon_error *error)
{
    char byte;
    struct message wire = { .fd_count = 2, .fds = { STDIN_FILENO, STDOUT_FILENO } };
    AUTO_CLOSE int socket = local_socket_connect(JOIN_SOCKET, JOIN_TIMEOUT_MS, error);
    int status = socket < 0 ? socket : message_send(socket, &wire, NULL, JOIN_TIMEOUT_MS, error);
    if (status == 0 && read(socket, &byte, 1) < 0)
        return fail_errno(error, "wait for the stream");
    return status;
}

static void on_joiner(void *owner, short revents)
{
    struct server_state *state = owner;
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message wire = { 0 };
    AUTO_CLOSE int joiner = accept4(state->listener, NULL, NULL, SOCK_CLOEXEC);
    (void)revents;
    if (joiner < 0 || message_receive(joiner, &wire, &storage, JOIN_TIMEOUT_MS, NULL) < 0 || wire.fd_count != 2)
        return;
    close_fd(&state->joiner);
    state->joiner = take_fd(&joiner);
    resumable_stream_attach(&state->stream, message_take_fd(&wire, 0), message_take_fd(&wire, 1));
}

static void on_tick(void *owner)
{
    struct server_state *state = owner;
    timer_start(&state->loop, &state->tick, TICK_MS);
}

static void *run_service(void *owner)
{
    struct server_state *state = owner;
    struct pod_server *server = state->server;
    cordon_error error;
    while (state->serve(server, &error) >= 0)
        continue;
    if (error.code != CORDON_ERROR_GONE)
        files_refuse(server->service.socket, &error, -1);
    shutdown(server->service.socket, SHUT_RDWR);
    shutdown(server->guest, SHUT_RDWR);
    return NULL;
}

static int check_time(struct server_state *state, cordon_error *error)
{
    uint64_t now_ms = clock_now_ms();
    uint64_t deadline_ms = state->server->deadline_ms;
    if (state->stream.established)
        state->connected_ms = now_ms;
    if (deadline_ms && now_ms >= deadline_ms + (state->stream.established ? KEEPER_GRACE_MS : 0))
        return fail(error, CORDON_ERROR_TIMEOUT, "its TTL ran out");
    if (!deadline_ms && now_ms - state->connected_ms >= state->server->timeout_ms)
        return fail(error, CORDON_ERROR_TIMEOUT, "Cordon stayed away for too long");
    return 0;
}

/* The process ends after this, and the thread and the descriptors with it. */
int pod_server_run(struct pod_server *server, int (*serve)(struct pod_server *, cordon_error *), cordon_error *error)
{
    static struct server_state state;
    pthread_t thread;
    int pair[2];
    state = (struct server_state){ .server = server, .serve = serve, .joiner = -1, .connected_ms = clock_now_ms() };
    if ((state.listener = local_socket_listen(JOIN_SOCKET, error)) < 0)
        return state.listener;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "make a socket for the service");
    server->service = (struct files_link){ .socket = pair[0], .timeout_ms = -1 };
    const int substreams[] = { [SUBSTREAM_SERVICE] = pair[1], [SUBSTREAM_CHANNEL] = server->guest };
    resumable_stream_open(&state.stream, &state.loop, substreams, server->guest < 0 ? 1 : 2);
    state.listener_watch = (struct watch){ .ready = on_joiner, .owner = &state };
    state.tick = (struct timer){ .due = on_tick, .owner = &state };
    watch_set(&state.loop, &state.listener_watch, state.listener, POLLIN);
    on_tick(&state);
    int status = thread_start(&thread, SERVICE_STACK_BYTES, run_service, &state, error);
    while (status == 0 && !resumable_stream_finished(&state.stream) && (status = loop_turn(&state.loop, error)) == 0) {
        if (state.stream.failure.code)
            return fail(error, CORDON_ERROR_PROTOCOL, "%s", state.stream.failure.message);
        if (!state.stream.attached)
            close_fd(&state.joiner);
        status = check_time(&state, error);
    }
    return status;
}
