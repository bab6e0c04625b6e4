#include "os/pump.h"

#include "base/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 * 1024 };
#define ENDLESS UINT64_MAX

void pump_end_open(struct pump_end *end, int fd, void (*ready)(void *, short), void *owner)
{
    struct stat status;
    *end = (struct pump_end){ .fd = fd, .watch = { .ready = ready, .owner = owner } };
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    end->is_socket = S_ISSOCK(status.st_mode);
    end->may_block = !end->is_socket && !S_ISREG(status.st_mode) && !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static bool is_ready(int fd, short events)
{
    struct pollfd question = { .fd = fd, .events = events };
    if (poll(&question, 1, 0) > 0)
        return true;
    errno = EAGAIN;
    return false;
}

ssize_t pump_end_read(const struct pump_end *end, char *bytes, size_t size)
{
    if (end->is_socket)
        return recv(end->fd, bytes, size, MSG_DONTWAIT);
    return end->may_block && !is_ready(end->fd, POLLIN) ? -1 : read(end->fd, bytes, size);
}

static ssize_t write_once(const struct pump_end *end, const char *bytes, size_t size)
{
    if (end->fd < 0)
        return (ssize_t)size;
    if (end->is_socket)
        return send(end->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!end->may_block)
        return write(end->fd, bytes, size);
    /* A pipe that polls as writable is only sure to take this much. */
    return is_ready(end->fd, POLLOUT) ? write(end->fd, bytes, size < PIPE_BUF || end->writes_whole ? size : PIPE_BUF)
                                      : -1;
}

ssize_t pump_end_write(const struct pump_end *end, const char *bytes, size_t size)
{
    size_t total = 0;
    while (total < size) {
        ssize_t written = write_once(end, bytes + total, size - total);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return -1;
        if (written <= 0)
            break;
        total += (size_t)written;
    }
    return (ssize_t)total;
}

static void end_pump(struct pump *pump, int cause)
{
    pump_stop(pump);
    pump->done(pump->owner, cause);
}

static void await_input(struct pump *pump)
{
    watch_set(pump->loop, &pump->from.watch, pump->from.fd, POLLIN);
    watch_stop(&pump->to.watch);
}

/* Returns 0 or an errno. */
static int write_or_hold(struct pump *pump, const char *bytes, size_t size)
{
    ssize_t written = pump_end_write(&pump->to, bytes, size);
    if (written < 0)
        return errno;
    if ((size_t)written == size)
        return 0;
    pump->held_size = size - (size_t)written;
    pump->held_offset = 0;
    pump->held = malloc(pump->held_size);
    if (!pump->held)
        return ENOMEM;
    memcpy(pump->held, bytes + written, pump->held_size);
    watch_stop(&pump->from.watch);
    watch_set(pump->loop, &pump->to.watch, pump->to.fd, POLLOUT);
    return 0;
}

static int pass_on(struct pump *pump, const char *bytes, size_t size)
{
    if (!pump->to_terminal)
        return write_or_hold(pump, bytes, size);
    const struct buffer *shown = escape_filter_apply(&pump->filter, bytes, size);
    return shown->failed ? ENOMEM : write_or_hold(pump, shown->data, shown->size);
}

bool pump_insert(struct pump *pump, const char *bytes, size_t size)
{
    return pump_running(pump) && !pump->held && write_or_hold(pump, bytes, size) == 0;
}

static void on_input(void *owner, short revents)
{
    struct pump *pump = owner;
    /* On the stack each of its pages would be probed, and so faulted in, for a stream that has nothing to say. */
    AUTO_FREE char *chunk = malloc(CHUNK_BYTES);
    (void)revents;
    if (!chunk) {
        end_pump(pump, ENOMEM);
        return;
    }
    do {
        size_t wanted = pump->bytes_left < CHUNK_BYTES ? (size_t)pump->bytes_left : CHUNK_BYTES;
        ssize_t got = wanted ? pump_end_read(&pump->from, chunk, wanted) : 0;
        bool empty = got < 0 && (errno == EAGAIN || errno == EINTR);
        if (empty && pump->bytes_left == ENDLESS)
            return;
        if (got <= 0) {
            end_pump(pump, got == 0 || empty ? 0 : errno);
            return;
        }
        pump->bytes_read += (uint64_t)got;
        if (pump->bytes_left != ENDLESS)
            pump->bytes_left -= (uint64_t)got;
        int cause = pass_on(pump, chunk, pump->tap ? pump->tap(pump->owner, chunk, (size_t)got) : (size_t)got);
        if (cause) {
            end_pump(pump, cause);
            return;
        }
    } while (pump->bytes_left != ENDLESS && !pump->held);
}

static void on_room(void *owner, short revents)
{
    struct pump *pump = owner;
    (void)revents;
    ssize_t written = pump_end_write(&pump->to, pump->held + pump->held_offset, pump->held_size - pump->held_offset);
    if (written < 0) {
        end_pump(pump, errno);
        return;
    }
    pump->held_offset += (size_t)written;
    if (pump->held_offset < pump->held_size)
        return;
    free(pump->held);
    pump->held = NULL;
    await_input(pump);
    if (pump->bytes_left != ENDLESS)
        on_input(pump, POLLIN);
}

void pump_start(struct pump *pump, struct loop *loop, int from, int to)
{
    pump_stop(pump);
    pump->loop = loop;
    pump->bytes_left = ENDLESS;
    pump_end_open(&pump->from, from, on_input, pump);
    pump_end_open(&pump->to, to, on_room, pump);
    /* Another writer's bytes must not land within a sequence, and a terminal keeps each write together. */
    pump->to.writes_whole = pump->to_terminal;
    await_input(pump);
}

void pump_finish(struct pump *pump, uint64_t size)
{
    pump->bytes_left = size == ENDLESS ? ENDLESS - 1 : size;
    if (pump_running(pump) && !pump->held)
        on_input(pump, POLLIN);
}

void pump_stop(struct pump *pump)
{
    watch_stop(&pump->from.watch);
    watch_stop(&pump->to.watch);
    free(pump->held);
    pump->held = NULL;
    pump->loop = NULL;
    escape_filter_free(&pump->filter);
}

bool pump_running(const struct pump *pump)
{
    return pump->loop != NULL;
}

size_t pump_held_bytes(const struct pump *pump)
{
    return pump->held ? pump->held_size - pump->held_offset : 0;
}
