#include "sandbox/core/file_task.h"

#include "base/scope.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "sandbox/core/file_api.h"

#include <sys/socket.h>

enum { STACK_BYTES = 1 << 20 };

static void *run_thread(void *argument)
{
    struct file_task *task = argument;
    task->run(task->owner);
    wakeup_send(task->wakeup);
    return NULL;
}

static void on_thread_end(void *owner, short revents)
{
    struct file_task *task = owner;
    (void)revents;
    watch_stop(&task->watch);
    task->ended(task->owner);
}

static void close_descriptors(struct file_task *task)
{
    files_link_close(&task->link);
    close_fd(&task->wakeup);
}

int file_task_start(struct file_task *task, struct keeper *keeper, const struct files_request *request,
                    cordon_error *error)
{
    AUTO(message_close_fds) struct message connect = { 0 };
    task->link = NO_FILES_LINK;
    if ((task->wakeup = wakeup_open()) < 0)
        return fail_errno(error, "make a wake-up event");
    int status = files_begin(request, &task->link, &connect, error);
    if (task->silence_ms)
        task->link.timeout_ms = task->silence_ms;
    if (status < 0 || (status = file_api_forward(keeper, &connect, error)) < 0 ||
        (status = thread_start(&task->thread, STACK_BYTES, run_thread, task, error)) < 0) {
        close_descriptors(task);
        return status;
    }
    task->watch = (struct watch){ .ready = on_thread_end, .owner = task };
    watch_set(keeper->loop, &task->watch, task->wakeup, POLLIN);
    return 0;
}

void file_task_interrupt(struct file_task *task)
{
    shutdown(task->link.socket, SHUT_RDWR);
}

void file_task_stop(struct file_task *task)
{
    watch_stop(&task->watch);
    file_task_interrupt(task);
    pthread_join(task->thread, NULL);
    close_descriptors(task);
}
