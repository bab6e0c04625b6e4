/* The supervisor's life: it starts the sandbox, serves it until something asks for its end, and removes it. */
#include "base/scope.h"
#include "base/text.h"
#include "os/heap.h"
#include "os/helper.h"
#include "os/wakeup.h"
#include "sandbox/supervisor/finish.h"
#include "sandbox/supervisor/start.h"

#include <signal.h>

static void on_signal(void *owner, short revents)
{
    struct supervisor *supervisor = owner;
    int number = wakeup_read_signal(supervisor->signals);
    char cause[64];
    (void)revents;
    if (!number)
        return;
    const char *name = number == SIGTERM ? "SIGTERM" : number == SIGINT ? "SIGINT" : "SIGHUP";
    text_print(cause, sizeof(cause), "its supervisor process got %s", name);
    supervisor_end(supervisor, STATE_DESTROYING, ACTOR_AUTOMATION, cause);
}

/* A request to stop, as at shutdown, destroys the sandbox in good order. */
static int catch_signals(struct supervisor *supervisor, cordon_error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    supervisor->signals = wakeup_open_signals(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    if (supervisor->signals < 0 || sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
        return fail_errno(error, "catch signals");
    supervisor->signal_watch = (struct watch){ .ready = on_signal, .owner = supervisor };
    watch_set(&supervisor->loop, &supervisor->signal_watch, supervisor->signals, POLLIN);
    return 0;
}

static void serve(struct supervisor *supervisor)
{
    cordon_error cause;
    connection_done(take_pointer(&supervisor->creator), supervisor->record.id);
    heap_trim();
    while (!supervisor->ending)
        if (loop_turn(&supervisor->loop, &cause) < 0)
            supervisor_end(supervisor, STATE_FAILED, ACTOR_AUTOMATION, cause.message);
}

/* Those who wait for the end learn of it last. Their sockets close as the process ends, which tells them that nothing
 * is left. */
static void answer_waiting_clients(struct supervisor *supervisor, const cordon_error *failure)
{
    for (struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection == supervisor->creator)
            connection_fail(connection, failure);
        else if (connection->purpose == PURPOSE_DESTROY)
            connection_done(connection, NULL);
}

int keeper_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    static struct supervisor supervisor = { .state = -1, .folder = -1, .listener = -1 };
    cordon_error error = { 0 };
    if (catch_signals(&supervisor, &error) == 0 && start_sandbox(&supervisor, &error) == 0)
        serve(&supervisor);
    else
        supervisor_end(&supervisor, STATE_FAILED, supervisor.record.actor, error.message);
    finish_sandbox(&supervisor);
    answer_waiting_clients(&supervisor, &error);
    return 0;
}
