#include "fleet/local/spawn.h"

#include "base/scope.h"
#include "os/fork_guard.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "policy/policy.h"
#include "sandbox/caller_connection.h"

#include <string.h>
#include <sys/socket.h>

enum { KEEPER_STACK_BYTES = 1 << 20, BRIEF_WAIT_MS = 5 };

struct one_shot {
    struct one_shot *next;
    pthread_t thread;
    pid_t process; /* a forked child has the list, but none of its threads */
    int shutdown_fd;
    bool done; /* under the registry's lock */

    struct loop loop;
    struct caller caller;
    struct watch shutdown_watch;
    bool has_request, caller_gone, shutting_down;
};

static struct {
    pthread_mutex_t lock;
    struct one_shot *first;
} registry = { PTHREAD_MUTEX_INITIALIZER, NULL };

static void lock_registry(void)
{
    fork_guard_enter();
    pthread_mutex_lock(&registry.lock);
}

static void unlock_registry(void)
{
    pthread_mutex_unlock(&registry.lock);
    fork_guard_leave();
}

static int on_request(void *owner, struct message *message, cordon_error *error)
{
    struct one_shot *run = owner;
    if (!run->caller.keeper)
        return 0;
    int status = caller_handle(&run->caller, message, error);
    run->has_request = true;
    return status;
}

static void on_caller_gone(void *owner, const cordon_error *cause)
{
    struct one_shot *run = owner;
    (void)cause;
    run->caller_gone = true;
    caller_leave(&run->caller);
}

static void on_shutdown(void *owner, short revents)
{
    struct one_shot *run = owner;
    (void)revents;
    run->shutting_down = true;
    watch_stop(&run->shutdown_watch);
    if (run->caller.job)
        job_kill(run->caller.job, OUTCOME_KILLED);
}

/* The sandbox goes first, because the caller may exit as soon as it has the result, and must leave no process behind.
 */
static void send_result(struct one_shot *run)
{
    struct caller *caller = &run->caller;
    keeper_finish(take_pointer(&caller->keeper));
    if (caller->held)
        caller_send_result(caller, caller->held);
}

static void release(struct one_shot *run)
{
    keeper_close(take_pointer(&run->caller.keeper));
    channel_close(run->caller.channel);
    json_decref(run->caller.held);
    watch_stop(&run->shutdown_watch);
    loop_free(&run->loop);
}

static void *supervise(void *argument)
{
    struct one_shot *run = argument;
    struct caller *caller = &run->caller;
    cordon_error cause;
    while (caller->keeper && caller->keeper->jobs && loop_turn(&run->loop, &cause) == 0)
        continue;
    if (caller->keeper && caller->keeper->jobs)
        job_fail(caller->keeper->jobs, cause.message);
    if (caller->keeper)
        send_result(run);
    while (!run->caller_gone && !run->shutting_down && channel_backlog_bytes(caller->channel) &&
           loop_turn(&run->loop, NULL) == 0)
        continue;
    release(run);
    lock_registry();
    run->done = true;
    close_fd(&run->shutdown_fd);
    unlock_registry();
    return NULL;
}

void local_spawn_join(bool all)
{
    struct one_shot *ended = NULL;
    pid_t self = getpid();
    lock_registry();
    for (struct one_shot **link = &registry.first, *run; (run = *link);) {
        if (run->process != self || (!run->done && !all)) {
            link = &run->next;
            continue;
        }
        if (!run->done)
            wakeup_send(run->shutdown_fd);
        *link = run->next;
        run->next = ended;
        ended = run;
    }
    unlock_registry();
    while (ended) {
        AUTO_FREE struct one_shot *run = ended;
        ended = run->next;
        pthread_join(run->thread, NULL);
    }
}

static int start_thread(struct one_shot *run, cordon_error *error)
{
    lock_registry();
    int status = thread_start(&run->thread, KEEPER_STACK_BYTES, supervise, run, error);
    if (status == 0) {
        run->next = registry.first;
        registry.first = run;
    }
    unlock_registry();
    return status;
}

/* Returns the caller's end of the connection. */
static int connect_caller(struct one_shot *run, cordon_error *error)
{
    static const struct channel_handler handler = { .message = on_request, .broken = on_caller_gone };
    int ends[2];
    run->shutdown_fd = wakeup_open();
    if (run->shutdown_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "connect to the sandbox's supervisor process");
    AUTO_CLOSE int near = ends[0];
    run->shutdown_watch = (struct watch){ .ready = on_shutdown, .owner = run };
    watch_set(&run->loop, &run->shutdown_watch, run->shutdown_fd, POLLIN);
    run->caller.channel = channel_open(&run->loop, ends[1], &handler, run, error);
    return run->caller.channel ? take_fd(&near) : -CORDON_ERROR_SYSTEM;
}

/* One on each line. */
static char *notices_of(const struct keeper *keeper)
{
    const struct plan *plan = keeper->plan;
    struct buffer text = { 0 };
    for (size_t i = 0; i < plan->notices.count; i++)
        buffer_add_format(&text, "%s\n", plan->notices.items[i]);
    return buffer_take(&text);
}

static void describe(cordon_exec *exec, const struct keeper *keeper)
{
    exec_set_text(exec, "tier", strdup(tier_name(keeper->provider->tier)));
    exec_set_text(exec, "provider", strdup(keeper->provider->name));
    exec_set_text(exec, "policy", json_finish(plan_policy_json(keeper->plan), NULL));
    exec_set_text(exec, "notices", notices_of(keeper));
}

static void turn_loop(void *run)
{
    loop_turn(&((struct one_shot *)run)->loop, NULL);
}

/* Many commands end at once, and then need no thread. Returns whether the result has been sent, whole. */
static bool wait_briefly(struct one_shot *run)
{
    bool late = false;
    struct timer deadline = { .due = loop_set_flag, .owner = &late };
    timer_start(&run->loop, &deadline, BRIEF_WAIT_MS);
    while (!late && run->caller.keeper->jobs && loop_turn(&run->loop, NULL) == 0)
        continue;
    timer_stop(&deadline);
    if (!run->caller.keeper->jobs)
        send_result(run);
    return !run->caller.keeper && !channel_backlog_bytes(run->caller.channel);
}

/* The calling thread is the keeper until the command has been sent. The keeper's own thread is made while it starts. */
static cordon_exec *start(struct one_shot *run, cordon_command *command, cordon_error *error)
{
    int socket = connect_caller(run, error);
    command->let_keeper_read = turn_loop;
    command->keeper_context = run;
    cordon_exec *exec = socket < 0 ? NULL : exec_begin(socket, command, error);
    while (exec && !run->has_request && !run->caller_gone && loop_turn(&run->loop, NULL) == 0)
        continue;
    if (exec) {
        describe(exec, run->caller.keeper);
        if (command->after_start)
            command->after_start();
    }
    /* Notices are to be shown before the command's output. */
    if (exec && !(command->may_wait_briefly && !run->caller.keeper->plan->notices.count && wait_briefly(run))) {
        cordon_error cause;
        if (start_thread(run, &cause) == 0)
            return exec;
        /* No thread could be made to supervise it, so the command is killed, and has a result that says so. */
        if (run->caller.job)
            job_fail(run->caller.job, cause.message);
        on_shutdown(run, 0);
        supervise(run);
    } else {
        release(run);
        close_fd(&run->shutdown_fd);
    }
    free(run);
    return exec;
}

cordon_exec *local_spawn(cordon_command *command, cordon_error *error)
{
    AUTO_FREE struct one_shot *run = calloc(1, sizeof(*run));
    if (!run) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *run = (struct one_shot){ .process = getpid(), .shutdown_fd = -1, .caller.hold = true };
    if (!(run->caller.keeper = keeper_open_one_shot(&run->loop, command->policy, error))) {
        loop_free(&run->loop);
        return NULL;
    }
    return start(take_pointer(&run), command, error);
}
