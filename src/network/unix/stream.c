#include "network/unix/stream.h"

#include "base/scope.h"
#include "os/socket.h"
#include "os/thread.h"
#include "os/wait.h"

#include <sys/socket.h>

enum { COPY_BYTES = 64 * 1024 };

struct direction {
    int from, to;
};

bool stream_await_input(int from, int to)
{
    struct pollfd waits[] = { { .fd = from, .events = POLLIN }, { .fd = to } };
    return wait_any(waits, COUNT_OF(waits), -1) > 0 && !waits[1].revents;
}

bool stream_send(int to, const char *bytes, size_t size, const int *fds, size_t fd_count)
{
    while (size) {
        ssize_t sent = socket_send(to, bytes, size, fds, fd_count);
        if (sent < 0 && (errno != EAGAIN || !wait_ready(to, POLLOUT, -1)))
            return false;
        if (sent > 0) {
            bytes += sent;
            size -= (size_t)sent;
            fd_count = 0;
        }
    }
    return true;
}

static bool copy_some(int from, int to)
{
    char bytes[COPY_BYTES];
    int fds[SOCKET_MAX_FDS];
    size_t fd_count;
    ssize_t got = socket_receive(from, bytes, sizeof(bytes), fds, &fd_count);
    if (got < 0)
        return errno == EAGAIN;
    bool passed = got > 0 && stream_send(to, bytes, (size_t)got, fds, fd_count);
    for (size_t i = 0; i < fd_count; i++)
        close(fds[i]);
    return passed;
}

static void *copy_all(void *argument)
{
    const struct direction *direction = argument;
    while (stream_await_input(direction->from, direction->to) && copy_some(direction->from, direction->to))
        continue;
    shutdown(direction->to, SHUT_WR);
    shutdown(direction->from, SHUT_RD);
    return NULL;
}

void stream_join(int client, int server)
{
    struct direction outward = { client, server };
    struct direction inward = { server, client };
    pthread_t thread;
    if (thread_start(&thread, STREAM_THREAD_STACK_BYTES, copy_all, &inward, NULL) < 0)
        return;
    copy_all(&outward);
    pthread_join(thread, NULL);
}
