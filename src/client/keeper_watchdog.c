#include "client/keeper_watchdog.h"

#include "base/scope.h"
#include "client/keeper_socket.h"
#include "client/sandbox_connection.h"
#include "os/clock.h"
#include "os/socket.h"
#include "os/thread.h"
#include "os/wait.h"
#include "os/wakeup.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    LOCAL_INTERVAL_MS = 5 * 1000,
    REMOTE_INTERVAL_MS = 60 * 1000, /* each ping takes an ssh session */
    REPLY_TIMEOUT_MS = 120 * 1000,  /* a keeper may be busy, as with the digest of a large stage */
    OVERDUE_TIMEOUT_MS = 5 * 1000,  /* once the command's timeout has passed */
    STACK_BYTES = 1 << 20,
};

struct keeper_watchdog {
    cordon_sandbox sandbox;
    int socket, stop;
    uint64_t due_ms; /* when the command's timeout passes */
    pthread_t thread;
    pid_t process; /* a forked child has the handle, but not the thread */
    atomic_bool timed_out;
};

/* `usual_ms`, unless the command's timeout and `overdue_ms` after it are over sooner. */
static int wait_ms(const struct keeper_watchdog *watchdog, uint64_t usual_ms, uint64_t overdue_ms)
{
    uint64_t now_ms = clock_now_ms();
    uint64_t left_ms = watchdog->due_ms > now_ms ? watchdog->due_ms - now_ms : 0;
    return (int)(left_ms < usual_ms - overdue_ms ? left_ms + overdue_ms : usual_ms);
}

/* Any reply will do, a refusal too. A keeper that has gone shows on the watched socket itself. */
static bool is_silent(struct keeper_watchdog *watchdog)
{
    cordon_error cause = { 0 };
    AUTO_CLOSE int probe = sandbox_connect(&watchdog->sandbox, &cause);
    if (probe < 0)
        return cause.system_errno == EAGAIN;
    struct pollfd waits[] = { { probe, POLLIN, 0 }, { watchdog->stop, POLLIN, 0 } };
    if (message_send(probe, &(struct message){ .type = SANDBOX_PING }, NULL, KEEPER_STOPPED_AFTER_MS, NULL) < 0 ||
        wait_any(waits, COUNT_OF(waits), KEEPER_STOPPED_AFTER_MS) != 0)
        return false;
    keeper_socket_signal(probe, SIGCONT);
    return wait_any(waits, COUNT_OF(waits), wait_ms(watchdog, REPLY_TIMEOUT_MS, OVERDUE_TIMEOUT_MS)) == 0;
}

static void *watch_keeper(void *argument)
{
    struct keeper_watchdog *watchdog = argument;
    bool remote = watchdog->sandbox.host[0];
    uint64_t interval_ms = remote ? REMOTE_INTERVAL_MS : LOCAL_INTERVAL_MS;
    struct pollfd waits[] = { { watchdog->socket, socket_peer_closed, 0 }, { watchdog->stop, POLLIN, 0 } };
    for (int pause_ms = remote ? wait_ms(watchdog, interval_ms, LOCAL_INTERVAL_MS) : KEEPER_STOPPED_AFTER_MS;
         wait_any(waits, COUNT_OF(waits), pause_ms) == 0;
         pause_ms = wait_ms(watchdog, interval_ms, LOCAL_INTERVAL_MS)) {
        if (!wait_ready(watchdog->socket, POLLIN, 0) && is_silent(watchdog)) {
            watchdog->timed_out = true;
            shutdown(watchdog->socket, SHUT_RDWR);
        }
    }
    return NULL;
}

struct keeper_watchdog *keeper_watchdog_start(const cordon_sandbox *sandbox, int socket, uint64_t timeout_ms,
                                              cordon_error *error)
{
    AUTO_FREE struct keeper_watchdog *watchdog = malloc(sizeof(*watchdog));
    AUTO_CLOSE int stop = wakeup_open();
    if (!watchdog || stop < 0) {
        error_set_errno(error, "watch the sandbox's supervisor process");
        return NULL;
    }
    *watchdog = (struct keeper_watchdog){ .sandbox = *sandbox,
                                          .socket = socket,
                                          .stop = stop,
                                          .due_ms = timeout_ms ? clock_now_ms() + timeout_ms : UINT64_MAX,
                                          .process = getpid() };
    if (thread_start(&watchdog->thread, STACK_BYTES, watch_keeper, watchdog, error) < 0)
        return NULL;
    take_fd(&stop);
    return take_pointer(&watchdog);
}

int keeper_watchdog_explain(const struct keeper_watchdog *watchdog, int status, cordon_error *error)
{
    if (status >= 0 || !watchdog || !watchdog->timed_out)
        return status;
    return fail(error, CORDON_ERROR_TIMEOUT,
                "the supervisor process of sandbox %s does not answer; `cordon destroy %s` ends it",
                watchdog->sandbox.id, watchdog->sandbox.id);
}

void keeper_watchdog_stop(struct keeper_watchdog *watchdog)
{
    if (!watchdog)
        return;
    if (watchdog->process == getpid()) {
        wakeup_send(watchdog->stop);
        pthread_join(watchdog->thread, NULL);
    }
    close(watchdog->stop);
    free(watchdog);
}
