/* The kernel does not linger for a task that is exiting. So a thread takes a copy of the table of descriptors, and
 * exits once the originals are closed. */
#include "os/discard.h"

#include "base/scope.h"
#include "os/thread.h"

#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum { HOLDER_STACK_BYTES = 256 * 1024 };

struct holder {
    sem_t copied, closed;
};

static void await(sem_t *event)
{
    while (sem_wait(event) < 0)
        continue;
}

static void *hold(void *argument)
{
    struct holder *holder = argument;
    /* A container's filter may refuse the older call, and an older kernel lacks the newer. */
    if (unshare(CLONE_FILES) < 0)
        close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE);
    sem_post(&holder->copied);
    await(&holder->closed);
    return NULL;
}

static bool any_is_socket(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0 && getsockopt(fds[i], SOL_SOCKET, SO_TYPE, &(int){ 0 }, &(socklen_t){ sizeof(int) }) == 0)
            return true;
    return false;
}

void discard_fds(int *fds, size_t count)
{
    int saved_errno = errno;
    struct holder holder;
    pthread_t thread;
    sem_init(&holder.copied, 0, 0);
    sem_init(&holder.closed, 0, 0);
    bool held = any_is_socket(fds, count) && thread_start(&thread, HOLDER_STACK_BYTES, hold, &holder, NULL) == 0;
    if (held)
        await(&holder.copied);
    for (size_t i = 0; i < count; i++)
        close_fd(&fds[i]);
    sem_post(&holder.closed);
    if (held)
        pthread_join(thread, NULL);
    errno = saved_errno;
}

void discard_socket(int *socket)
{
    int unread = 0;
    if (*socket >= 0 && ioctl(*socket, FIONREAD, &unread) == 0 && unread > 0)
        discard_fds(socket, 1);
    else
        close_fd(socket);
}
