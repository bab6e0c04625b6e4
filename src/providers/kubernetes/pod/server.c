#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/thread.h"
#include "providers/kubernetes/pod/modes.h"
#include "providers/kubernetes/resumable_stream.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    SERVICE_STACK_BYTES = 8 << 20,
    JOIN_PATIENCE_MS = 30 * 1000,
    RETRY_US = 5000,
    TICK_MS = 250,
    KEEPER_GRACE_MS = 60 * 1000, /* past the deadline, for a keeper that is attached to end the sandbox in order */
};

struct holder {
    struct post *post;
    int (*serve)(struct post *, cordon_error *);
    struct loop loop;
    struct session session;
    int listener, joiner;
    struct watch listener_watch;
    struct timer tick;
    uint64_t attended_ms;
};

static socklen_t local_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    text_print(address->sun_path, sizeof(address->sun_path), "%s", name);
    if (name[0] == '@')
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

int local_listen(const char *name, cordon_error *error)
{
    struct sockaddr_un address;
    socklen_t size = local_address(name, &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (name[0] != '@')
        unlink(name);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, 4) < 0)
        return fail_errno(error, "listen on '%s'", name);
    return take_fd(&fd);
}

int local_connect(const char *name, uint64_t patience_ms, cordon_error *error)
{
    struct sockaddr_un address;
    socklen_t size = local_address(name, &address);
    for (uint64_t deadline_ms = clock_now_ms() + patience_ms;; usleep(RETRY_US)) {
        AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0)
            return take_fd(&fd);
        if ((errno != ENOENT && errno != ECONNREFUSED) || clock_now_ms() > deadline_ms)
            return fail_errno(error, "connect to '%s'", name);
    }
}

int post_join(cordon_error *error)
{
    char byte;
    struct message wire = { .fd_count = 2, .fds = { STDIN_FILENO, STDOUT_FILENO } };
    AUTO_CLOSE int socket = local_connect(JOIN_SOCKET, JOIN_PATIENCE_MS, error);
    int status = socket < 0 ? socket : message_send(socket, &wire, NULL, JOIN_PATIENCE_MS, error);
    if (status == 0 && read(socket, &byte, 1) < 0)
        return fail_errno(error, "wait for the session");
    return status;
}

static void on_joiner(void *owner, short revents)
{
    struct holder *holder = owner;
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message wire = { 0 };
    AUTO_CLOSE int joiner = accept4(holder->listener, NULL, NULL, SOCK_CLOEXEC);
    (void)revents;
    if (joiner < 0 || message_receive(joiner, &wire, &storage, JOIN_PATIENCE_MS, NULL) < 0 || wire.fd_count != 2)
        return;
    close_fd(&holder->joiner);
    holder->joiner = take_fd(&joiner);
    session_attach(&holder->session, message_take_fd(&wire, 0), message_take_fd(&wire, 1));
}

static void on_tick(void *owner)
{
    struct holder *holder = owner;
    timer_start(&holder->loop, &holder->tick, TICK_MS);
}

static void *run_service(void *owner)
{
    struct holder *holder = owner;
    struct post *post = holder->post;
    cordon_error error;
    while (holder->serve(post, &error) >= 0)
        continue;
    if (error.code != CORDON_ERROR_GONE)
        files_refuse(post->service.socket, &error, -1);
    shutdown(post->service.socket, SHUT_RDWR);
    shutdown(post->guest, SHUT_RDWR);
    return NULL;
}

static int check_time(struct holder *holder, cordon_error *error)
{
    uint64_t now_ms = clock_now_ms();
    uint64_t deadline_ms = holder->post->deadline_ms;
    if (holder->session.greeted)
        holder->attended_ms = now_ms;
    if (deadline_ms && now_ms >= deadline_ms + (holder->session.greeted ? KEEPER_GRACE_MS : 0))
        return fail(error, CORDON_ERROR_TIMEOUT, "its TTL ran out");
    if (!deadline_ms && now_ms - holder->attended_ms >= holder->post->patience_ms)
        return fail(error, CORDON_ERROR_TIMEOUT, "Cordon stayed away for too long");
    return 0;
}

/* The process ends after this, and the thread and the descriptors with it. */
int post_hold(struct post *post, int (*serve)(struct post *, cordon_error *), cordon_error *error)
{
    static struct holder holder;
    pthread_t thread;
    int pair[2];
    holder = (struct holder){ .post = post, .serve = serve, .joiner = -1, .attended_ms = clock_now_ms() };
    if ((holder.listener = local_listen(JOIN_SOCKET, error)) < 0)
        return holder.listener;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "make a socket for the service");
    post->service = (struct files_link){ .socket = pair[0], .timeout_ms = -1 };
    const int lanes[] = { [LANE_SERVICE] = pair[1], [LANE_CHANNEL] = post->guest };
    session_open(&holder.session, &holder.loop, lanes, post->guest < 0 ? 1 : 2);
    holder.listener_watch = (struct watch){ .ready = on_joiner, .owner = &holder };
    holder.tick = (struct timer){ .due = on_tick, .owner = &holder };
    watch_set(&holder.loop, &holder.listener_watch, holder.listener, POLLIN);
    on_tick(&holder);
    int status = thread_start(&thread, SERVICE_STACK_BYTES, run_service, &holder, error);
    while (status == 0 && !session_finished(&holder.session) && (status = loop_turn(&holder.loop, error)) == 0) {
        if (holder.session.failure.code)
            return fail(error, CORDON_ERROR_PROTOCOL, "%s", holder.session.failure.message);
        if (!holder.session.attached)
            close_fd(&holder.joiner);
        status = check_time(&holder, error);
    }
    return status;
}
