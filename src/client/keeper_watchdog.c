#include "client/keeper_watchdog.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/thread.h"
#include "os/wait.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    LOCAL_INTERVAL_MS = 5 * 1000,
    REMOTE_INTERVAL_MS = 60 * 1000, /* each question takes an ssh session */
    PATIENCE_MS = 120 * 1000,       /* a keeper may be busy, as with the digest of a large stage */
    OVERDUE_PATIENCE_MS = 5 * 1000, /* once the command's timeout has passed */
    STACK_BYTES = 1 << 20,
};

struct watchdog {
    cordon_sandbox sandbox;
    int socket, stop;
    uint64_t due_ms; /* when the command's timeout passes */
    pthread_t thread;
    pid_t process; /* a forked child has the handle, but not the thread */
    atomic_bool gave_up;
};

/* The pid is known to be the keeper's still if its end of the socket is open after the pidfd was made. */
void signal_keeper(int socket, int signal_number)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.pid <= 0 || peer.pid == getpid())
        return;
    AUTO_CLOSE int keeper = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    if (keeper >= 0 && !wait_ready(socket, POLLRDHUP, 0))
        syscall(SYS_pidfd_send_signal, keeper, signal_number, NULL, 0);
}

void continue_keeper_if_silent(int socket)
{
    if (!wait_ready(socket, POLLIN, KEEPER_STOPPED_AFTER_MS))
        signal_keeper(socket, SIGCONT);
}

/* `usual_ms`, unless the command's timeout and `overdue_ms` after it are over sooner. */
static int wait_ms(const struct watchdog *watchdog, uint64_t usual_ms, uint64_t overdue_ms)
{
    uint64_t now_ms = clock_now_ms();
    uint64_t left_ms = watchdog->due_ms > now_ms ? watchdog->due_ms - now_ms : 0;
    return (int)(left_ms < usual_ms - overdue_ms ? left_ms + overdue_ms : usual_ms);
}

/* Any answer will do, a refusal too. A keeper that has gone shows on the watched socket itself. */
static bool is_silent(struct watchdog *watchdog)
{
    cordon_error cause = { 0 };
    AUTO_CLOSE int probe = sandbox_connect(&watchdog->sandbox, &cause);
    if (probe < 0)
        return cause.system_errno == EAGAIN;
    struct pollfd waits[] = { { probe, POLLIN, 0 }, { watchdog->stop, POLLIN, 0 } };
    if (message_send(probe, &(struct message){ .type = SANDBOX_PING }, NULL, KEEPER_STOPPED_AFTER_MS, NULL) < 0 ||
        wait_any(waits, COUNT_OF(waits), KEEPER_STOPPED_AFTER_MS) != 0)
        return false;
    signal_keeper(probe, SIGCONT);
    return wait_any(waits, COUNT_OF(waits), wait_ms(watchdog, PATIENCE_MS, OVERDUE_PATIENCE_MS)) == 0;
}

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    bool remote = watchdog->sandbox.host[0];
    uint64_t interval_ms = remote ? REMOTE_INTERVAL_MS : LOCAL_INTERVAL_MS;
    struct pollfd waits[] = { { watchdog->socket, POLLRDHUP, 0 }, { watchdog->stop, POLLIN, 0 } };
    for (int pause_ms = remote ? wait_ms(watchdog, interval_ms, LOCAL_INTERVAL_MS) : KEEPER_STOPPED_AFTER_MS;
         wait_any(waits, COUNT_OF(waits), pause_ms) == 0;
         pause_ms = wait_ms(watchdog, interval_ms, LOCAL_INTERVAL_MS)) {
        if (!wait_ready(watchdog->socket, POLLIN, 0) && is_silent(watchdog)) {
            watchdog->gave_up = true;
            shutdown(watchdog->socket, SHUT_RDWR);
        }
    }
    return NULL;
}

struct watchdog *watchdog_start(const cordon_sandbox *sandbox, int socket, uint64_t timeout_ms, cordon_error *error)
{
    AUTO_FREE struct watchdog *watchdog = malloc(sizeof(*watchdog));
    AUTO_CLOSE int stop = eventfd(0, EFD_CLOEXEC);
    if (!watchdog || stop < 0) {
        error_set_errno(error, "watch the sandbox's keeper");
        return NULL;
    }
    *watchdog = (struct watchdog){ .sandbox = *sandbox,
                                   .socket = socket,
                                   .stop = stop,
                                   .due_ms = timeout_ms ? clock_now_ms() + timeout_ms : UINT64_MAX,
                                   .process = getpid() };
    if (thread_start(&watchdog->thread, STACK_BYTES, watch, watchdog, error) < 0)
        return NULL;
    take_fd(&stop);
    return take_pointer(&watchdog);
}

int watchdog_explain(const struct watchdog *watchdog, int status, cordon_error *error)
{
    if (status >= 0 || !watchdog || !watchdog->gave_up)
        return status;
    return fail(error, CORDON_ERROR_TIMEOUT, "the keeper of sandbox %s does not answer; `cordon destroy %s` ends it",
                watchdog->sandbox.id, watchdog->sandbox.id);
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    if (watchdog->process == getpid()) {
        eventfd_write(watchdog->stop, 1);
        pthread_join(watchdog->thread, NULL);
    }
    close(watchdog->stop);
    free(watchdog);
}
