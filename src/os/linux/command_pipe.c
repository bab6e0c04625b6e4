#include "os/command_pipe.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/thread.h"
#include "os/wait.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>

enum { PIECE_BYTES = 64 << 10, STACK_BYTES = 256 << 10, JOIN_TIMEOUT_S = 1, MAX_TIMEOUT_MS = 1000 };
/* Half of what a source holds, so that when that is full, so is this, and a read by the command wakes the thread. */
enum { INPUT_PIPE_BYTES = 32 << 10 };

/* The thread's own. */
struct worker {
    int fd, source, sink, socket;
    int scratch[2];
    size_t offered_bytes; /* from the head of the source: they are in the command's pipe too */
    bool source_ended;    /* `fd` is then for reading, only to measure the pipe with */
    char piece[PIECE_BYTES];
};

static size_t waiting_bytes(int fd)
{
    int count = 0;
    return ioctl(fd, FIONREAD, &count) == 0 && count > 0 ? (size_t)count : 0;
}

/* Returns `size`, or -1 if the reader has gone or the keeper gives up. */
static ssize_t fill_sink(struct worker *worker, ssize_t size, bool from_scratch)
{
    struct pollfd waits[] = { { worker->socket, POLLRDHUP, 0 }, { worker->sink, POLLOUT, 0 } };
    for (ssize_t done = 0; done < size;) {
        size_t left = (size_t)(size - done);
        ssize_t put = from_scratch ? splice(worker->scratch[0], NULL, worker->sink, NULL, left, SPLICE_F_NONBLOCK)
                                   : write(worker->sink, worker->piece + done, left);
        if (put > 0)
            done += put;
        else if (errno != EAGAIN || wait_any(waits, COUNT_OF(waits), -1) < 0 || waits[0].revents)
            return -1;
    }
    return size;
}

/* Returns how many bytes were passed on, or -1 at the end of either side.
 *
 * Only full pages are moved instead of copied: a pipe holds 16, however little is in them. A splice locks both of its
 * pipes, so the scratch pipe keeps the command's from meeting the caller's. */
static ssize_t copy_piece(struct worker *worker)
{
    bool moves = worker->sink >= 0 && waiting_bytes(worker->fd) >= PIECE_BYTES;
    ssize_t got = moves ? splice(worker->fd, NULL, worker->scratch[1], NULL, PIECE_BYTES, SPLICE_F_NONBLOCK)
                        : read(worker->fd, worker->piece, sizeof(worker->piece));
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? 0 : -1;
    return worker->sink >= 0 ? fill_sink(worker, got, moves)
                             : send(worker->socket, worker->piece, (size_t)got, MSG_NOSIGNAL);
}

/* No more than is waiting now, since what the command left behind may write without end. */
static ssize_t copy_waiting(struct worker *worker)
{
    ssize_t left = wait_ready(worker->fd, POLLIN, 0) ? (ssize_t)waiting_bytes(worker->fd) : 0;
    for (ssize_t copied = 1; left > 0 && copied > 0; left -= copied)
        copied = copy_piece(worker);
    return send(worker->socket, "", 0, MSG_NOSIGNAL);
}

static void carry_output(struct worker *worker)
{
    struct pollfd waits[] = { { worker->socket, POLLIN, 0 }, { worker->fd, POLLIN, 0 } };
    char request;
    for (ssize_t status = 0; status >= 0 && wait_any(waits, COUNT_OF(waits), -1) > 0;) {
        if (waits[0].revents)
            status = recv(worker->socket, &request, 1, 0) > 0 ? copy_waiting(worker) : -1;
        else
            status = copy_piece(worker);
    }
    /* A socket that is closed with a request unread would lose its peer the packets that wait. */
    shutdown(worker->socket, SHUT_RDWR);
    while (recv(worker->socket, &request, 1, 0) > 0)
        continue;
}

/* Reads the source's head into `piece`. It goes by way of a pipe of the thread's own, as only then can it be looked at
 * without being taken, and taken without a wait. */
static size_t read_source(struct worker *worker, size_t size, bool take)
{
    ssize_t got = take ? splice(worker->source, NULL, worker->scratch[1], NULL, size, SPLICE_F_NONBLOCK)
                       : tee(worker->source, worker->scratch[1], size, SPLICE_F_NONBLOCK);
    size_t total = 0;
    for (ssize_t part = 1; got > 0 && total < (size_t)got && part > 0;) /* a pipe of packets gives one at a time */
        if ((part = read(worker->scratch[0], worker->piece + total, (size_t)got - total)) > 0)
            total += (size_t)part;
    return total;
}

static void take_what_was_read(struct worker *worker)
{
    size_t unread = worker->offered_bytes ? waiting_bytes(worker->fd) : 0;
    if (unread >= worker->offered_bytes)
        return;
    read_source(worker, worker->offered_bytes - unread, true);
    worker->offered_bytes = unread;
}

/* The command sees the end only once the end for writing is closed. */
static void end_input(struct worker *worker)
{
    int reader = descriptor_reopen(worker->fd, O_RDONLY | O_NONBLOCK);
    close(worker->fd);
    worker->fd = reader;
    worker->source_ended = true;
}

static void offer_more(struct worker *worker)
{
    bool last = wait_ready(worker->source, POLLHUP, 0);
    size_t offered = worker->offered_bytes;
    size_t size = read_source(worker, offered < INPUT_PIPE_BYTES ? offered + INPUT_PIPE_BYTES : PIECE_BYTES, false);
    ssize_t written = size > offered ? write(worker->fd, worker->piece + offered, size - offered) : 0;
    worker->offered_bytes += written > 0 ? (size_t)written : 0;
    if (last && waiting_bytes(worker->source) <= worker->offered_bytes)
        end_input(worker);
}

static int watch_edges(int poller, int fd, uint32_t events)
{
    return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = events | EPOLLET, .data.fd = fd });
}

/* No event tells of a read from a pipe that was not full. The source may be full then, and only a timeout ends the
 * wait. */
static void carry_input(struct worker *worker)
{
    AUTO_CLOSE int poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0 || watch_edges(poller, worker->socket, EPOLLIN) < 0 ||
        watch_edges(poller, worker->source, EPOLLIN) < 0 || watch_edges(poller, worker->fd, EPOLLOUT) < 0)
        return;
    fcntl(worker->fd, F_SETPIPE_SZ, INPUT_PIPE_BYTES);
    bool wanted = true;
    for (int timeout_ms = 1; wanted && !worker->source_ended;) {
        struct epoll_event events[3];
        int count = epoll_wait(poller, events, COUNT_OF(events), worker->offered_bytes ? timeout_ms : -1);
        timeout_ms = count ? 1 : timeout_ms < MAX_TIMEOUT_MS ? 2 * timeout_ms : timeout_ms;
        for (int i = 0; i < count; i++)
            wanted &= events[i].data.fd != worker->socket && !(events[i].events & EPOLLERR);
        take_what_was_read(worker);
        if (wanted)
            offer_more(worker);
    }
    if (wanted)
        wait_ready(worker->socket, POLLIN, -1);
    take_what_was_read(worker);
}

static void *work(void *argument)
{
    AUTO_FREE struct worker *worker = argument;
    (worker->source < 0 ? carry_output : carry_input)(worker);
    int *own[] = { &worker->source,     &worker->sink,   &worker->scratch[0],
                   &worker->scratch[1], &worker->socket, &worker->fd };
    for (size_t i = 0; i < COUNT_OF(own); i++) /* the one that can stall comes last */
        close_fd(own[i]);
    return NULL;
}

int command_pipe_open(struct command_pipe *pipe)
{
    bool input = pipe->source >= 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pipe->fd = ends[input];
    return ends[!input];
}

int command_pipe_start(struct command_pipe *pipe)
{
    int sockets[2] = { -1, -1 };
    struct worker *worker = malloc(sizeof(*worker));
    if (!worker)
        return -1;
    worker->fd = pipe->fd; /* one by one, so that the piece's pages are not touched before they are needed */
    worker->source = pipe->source;
    worker->sink = pipe->sink;
    worker->scratch[0] = worker->scratch[1] = -1;
    worker->offered_bytes = 0;
    worker->source_ended = false;
    bool ready = fcntl(pipe->fd, F_SETFL, O_NONBLOCK) == 0 &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
                 ((pipe->source < 0 && pipe->sink < 0) || pipe2(worker->scratch, O_CLOEXEC | O_NONBLOCK) == 0);
    worker->socket = sockets[1];
    if (ready && thread_start(&pipe->thread, STACK_BYTES, work, worker, NULL) == 0) {
        pipe->fd = pipe->source = pipe->sink = -1;
        pipe->socket = sockets[0];
        pipe->has_started = true;
        return 0;
    }
    for (size_t i = 0; i < 2; i++) {
        close_fd(&sockets[i]);
        close_fd(&worker->scratch[i]);
    }
    free(worker);
    return -1;
}

void command_pipe_flush(const struct command_pipe *pipe)
{
    send(pipe->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void command_pipe_close(struct command_pipe *pipe, bool idle)
{
    if (pipe->fd >= 0 && !(idle && wait_ready(pipe->fd, POLLHUP, 0)))
        command_pipe_start(pipe); /* which then only closes it */
    close_fd(&pipe->fd);
    close_fd(&pipe->source);
    close_fd(&pipe->sink);
    if (pipe->socket >= 0)
        shutdown(pipe->socket, SHUT_RDWR); /* a child of the host program's may hold a copy */
    close_fd(&pipe->socket);
}

void command_pipe_free(struct command_pipe *pipe, bool idle)
{
    struct timespec deadline;
    if (!pipe->has_started)
        return;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += JOIN_TIMEOUT_S;
    if (!idle || pthread_timedjoin_np(pipe->thread, NULL, &deadline) != 0)
        pthread_detach(pipe->thread);
}
