#include "sandbox/job/stream_relay.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/wait.h"
#include "sandbox/core/slot_table.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* More than a terminal can hold, and a bound on what processes left behind can add meanwhile. */
enum { TERMINAL_FLUSH_BYTES = 1 << 20 };

bool stream_relay_is_inspected(const struct stream_relay *relay)
{
    return relay->hashed || relay->counted || relay->followed || relay->pump.to_terminal;
}

static bool has_thread(const struct stream_relay *relay)
{
    return relay->pipe.socket >= 0;
}

static size_t on_bytes(void *owner, char *bytes, size_t size)
{
    struct stream_relay *relay = owner;
    return relay->outer < 0 ? size : relay->listener->bytes(relay, bytes, size);
}

static void close_outer(struct stream_relay *relay)
{
    if (relay->outer_is_shared && relay->outer >= 0)
        shutdown(relay->outer, SHUT_WR);
    watch_stop(&relay->reader_watch);
    close_fd(&relay->outer);
    relay->outer_is_pipe = false;
}

void stream_relay_close(struct stream_relay *relay)
{
    relay->flushing = false;
    pump_stop(&relay->pump);
    watch_stop(&relay->pipe_watch);
    command_pipe_close(&relay->pipe, slot_table_is_idle(relay->keeper));
    close_fd(&relay->inner);
    close_fd(&relay->unread_input);
    close_outer(relay);
}

void stream_relay_start(struct stream_relay *relay)
{
    struct loop *loop = relay->keeper->loop;
    if (relay->output)
        pump_start(&relay->pump, loop, has_thread(relay) ? relay->pipe.socket : relay->inner, relay->outer);
    else
        pump_start(&relay->pump, loop, relay->outer, relay->inner);
}

static void on_input_done(void *owner, int cause)
{
    struct stream_relay *relay = owner;
    (void)cause;
    close_fd(&relay->inner);
}

static void on_output_done(void *owner, int cause)
{
    struct stream_relay *relay = owner;
    bool flushed = !cause && relay->flushes_due;
    relay->flushes_due -= flushed;
    if (flushed && (relay->flushes_due || !relay->flushing)) { /* it answers a flush that was given up */
        stream_relay_start(relay);
        return;
    }
    relay->flushing = false;
    /* The command learns of a reader that has gone as it would outside: by SIGPIPE, or a terminal's hang-up. */
    if (!flushed)
        stream_relay_close(relay);
    relay->listener->done(relay, cause);
}

static void on_reader_gone(void *owner, short revents)
{
    (void)revents;
    on_output_done(owner, EPIPE);
}

/* So that `while read line; do cordon run ...; done <file` loses no line to a command that reads none. */
static void rewind_input(const struct stream_relay *relay, size_t size)
{
    if (relay->unread_input >= 0 && size)
        lseek(relay->outer, -(off_t)size, SEEK_CUR);
}

static void stop_feeding(struct stream_relay *relay)
{
    rewind_input(relay, pump_held_bytes(&relay->pump));
    pump_stop(&relay->pump);
}

static void on_input_finished(void *owner, short revents)
{
    struct stream_relay *relay = owner;
    int unread = 0;
    (void)revents;
    stop_feeding(relay);
    if (relay->unread_input >= 0 && ioctl(relay->unread_input, FIONREAD, &unread) == 0)
        rewind_input(relay, (size_t)unread);
    stream_relay_close(relay);
    relay->listener->done(relay, 0);
}

/* Gives the pipe an open file description of the keeper's own, which need not block and so can take large writes. */
static void reopen_nonblocking(int fd)
{
    int own = descriptor_reopen(fd, O_WRONLY | O_NONBLOCK);
    if (own >= 0) {
        dup3(own, fd, O_CLOEXEC);
        close(own);
    }
}

/* The thread can write to a pipe itself, unless the loop must see the bytes, or must go on discarding them after the
 * reader has left, as in a long-lived sandbox. */
static bool bypasses_loop(const struct stream_relay *relay)
{
    return relay->outer_is_pipe && relay->keeper->plan->one_shot && !stream_relay_is_inspected(relay);
}

static int start_thread(struct stream_relay *relay)
{
    if (relay->outer_is_pipe)
        reopen_nonblocking(relay->outer);
    if (bypasses_loop(relay))
        relay->pipe.sink = fcntl(relay->outer, F_DUPFD_CLOEXEC, 0);
    return command_pipe_start(&relay->pipe);
}

static void on_first_bytes(void *owner, short revents)
{
    struct stream_relay *relay = owner;
    watch_stop(&relay->pipe_watch);
    if (relay->output && !(revents & POLLIN)) {
        close_outer(relay);
    } else if (start_thread(relay) < 0) {
        on_output_done(relay, errno);
    } else if (relay->output) {
        stream_relay_start(relay);
    } else {
        relay->pipe_watch.ready = on_input_finished;
        watch_set(relay->keeper->loop, &relay->pipe_watch, relay->pipe.socket, POLLIN);
    }
}

bool stream_relay_insert(struct stream_relay *relay, const char *text)
{
    if (relay->outer >= 0 && relay->pipe_watch.loop)
        on_first_bytes(relay, POLLIN);
    return relay->outer >= 0 && pump_insert(&relay->pump, text, strlen(text));
}

/* The thread can look ahead only in a pipe, so any other input is pumped into one. */
static int open_source(struct stream_relay *relay, const struct stat *status)
{
    int ends[2];
    if (S_ISFIFO(status->st_mode) && !relay->hashed) {
        relay->pipe.source = take_fd(&relay->outer);
        return 0;
    }
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    relay->pipe.source = ends[0];
    relay->inner = ends[1];
    if (S_ISREG(status->st_mode))
        relay->unread_input = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    stream_relay_start(relay);
    return 0;
}

static bool has_ended(int pipe)
{
    struct pollfd question = { .fd = pipe, .events = POLLIN };
    return wait_any(&question, 1, 0) > 0 && question.revents == POLLHUP;
}

int stream_relay_open(struct stream_relay *relay, const struct stat *status)
{
    const struct keeper *keeper = relay->keeper;
    struct command_pipe *pipe = &relay->pipe;
    int far = relay->output || open_source(relay, status) == 0 ? command_pipe_open(pipe) : -1;
    if (far < 0)
        return -1;
    /* /dev/stdout opens the pipe anew, which a sandbox under another uid may do only if the pipe's mode says so. Nobody
     * else gains by it: an anonymous pipe can be reached only through a process that holds it. */
    if (keeper->instance.local.host_uid != keeper->plan->uid)
        fchmod(far, S_IRUSR | S_IWUSR | (relay->output ? S_IWOTH : S_IROTH));
    if (!relay->output && has_ended(pipe->source))
        close_fd(&pipe->fd);
    else
        watch_set(keeper->loop, &relay->pipe_watch, relay->output ? pipe->fd : pipe->source, POLLIN);
    relay->outer_is_pipe = relay->output && S_ISFIFO(status->st_mode);
    if (relay->outer_is_pipe)
        watch_set(keeper->loop, &relay->reader_watch, relay->outer, POLLHUP);
    return far;
}

void stream_relay_init(struct stream_relay *relay, const struct keeper *keeper, bool output, int outer,
                       const struct stream_relay_listener *listener, void *owner)
{
    *relay = (struct stream_relay){
        .keeper = keeper,
        .listener = listener,
        .owner = owner,
        .output = output,
        .outer = outer,
        .inner = -1,
        .pump = { .tap = on_bytes, .done = output ? on_output_done : on_input_done, .owner = relay },
        .pipe = NO_COMMAND_PIPE,
        .pipe_watch = { .ready = on_first_bytes, .owner = relay },
        .reader_watch = { .ready = on_reader_gone, .owner = relay },
        .unread_input = -1,
    };
}

bool stream_relay_awaits_reader(const struct stream_relay *relay)
{
    return pump_held_bytes(&relay->pump) || (bypasses_loop(relay) && !wait_ready(relay->outer, POLLOUT, 0));
}

static void flush_input(struct stream_relay *relay)
{
    stop_feeding(relay);
    relay->flushing = has_thread(relay);
    if (relay->flushing)
        command_pipe_flush(&relay->pipe);
    else
        on_input_finished(relay, 0);
}

static void flush_output(struct stream_relay *relay)
{
    struct pollfd question = { .fd = relay->pipe.fd, .events = POLLIN };
    if (relay->outer >= 0 && relay->pipe_watch.link && wait_any(&question, 1, 0) > 0)
        on_first_bytes(relay, question.revents);
    if (relay->outer < 0 || !pump_running(&relay->pump))
        return;
    relay->flushing = true;
    relay->flushes_due++;
    if (has_thread(relay))
        command_pipe_flush(&relay->pipe);
    else
        pump_finish(&relay->pump, TERMINAL_FLUSH_BYTES);
}

void stream_relay_flush(struct stream_relay *relay)
{
    (relay->output ? flush_output : flush_input)(relay);
}

void stream_relay_keep_reading(struct stream_relay *relay, bool keep_outer)
{
    relay->flushing = false;
    if (!keep_outer)
        close_outer(relay);
    if (!has_thread(relay))
        relay->flushes_due = 0;
    if (has_thread(relay) || relay->inner >= 0)
        stream_relay_start(relay);
}

void stream_relay_free(struct stream_relay *relay)
{
    command_pipe_free(&relay->pipe, slot_table_is_idle(relay->keeper));
}
