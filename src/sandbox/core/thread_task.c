#include "sandbox/core/thread_task.h"

#include "base/scope.h"
#include "os/thread.h"
#include "os/wakeup.h"

enum { STACK_BYTES = 1 << 20 };

static void *run_thread(void *argument)
{
    struct thread_task *task = argument;
    task->status = task->run(task->owner, &task->failure);
    wakeup_send(task->wakeup);
    return NULL;
}

/* The owner may free the task. */
static void on_thread_end(void *owner, short revents)
{
    struct thread_task *task = owner;
    (void)revents;
    thread_task_stop(task);
    const cordon_error failure = task->failure;
    task->ended(task->owner, task->status < 0 ? &failure : NULL);
}

int thread_task_start(struct thread_task *task, struct loop *loop, cordon_error *error)
{
    if ((task->wakeup = wakeup_open()) < 0)
        return fail_errno(error, "make a wake-up event");
    int status = thread_start(&task->thread, STACK_BYTES, run_thread, task, error);
    if (status < 0) {
        close_fd(&task->wakeup);
        return status;
    }
    task->is_running = true;
    task->watch = (struct watch){ .ready = on_thread_end, .owner = task };
    watch_set(loop, &task->watch, task->wakeup, POLLIN);
    return 0;
}

void thread_task_stop(struct thread_task *task)
{
    if (!task->is_running)
        return;
    task->is_running = false;
    watch_stop(&task->watch);
    pthread_join(task->thread, NULL);
    close_fd(&task->wakeup);
}
