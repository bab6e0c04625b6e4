#include "sandbox/streams.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/wait.h"
#include "sandbox/job_state.h"
#include "sandbox/pty.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

/* More than a terminal can hold, and a bound on what processes left behind can add meanwhile. */
enum { TERMINAL_FLUSH_BYTES = 1 << 20 };
/* How long a flush waits for a pipe whose lock something left running holds. */
enum { STALL_TICK_MS = 1000, STALL_TICKS = 5 };

static const char *const stream_names[] = { "stdin", "stdout", "stderr" };

static int index_of(const struct relay *relay)
{
    return (int)(relay - relay->streams->relays);
}

static bool is_counted(const struct relay *relay)
{
    return relay->output && relay->streams->counted >> index_of(relay) & 1;
}

static bool is_seen(const struct relay *relay)
{
    return relay->streams->seen && index_of(relay) < RELAY_COUNT;
}

/* Whether the bytes are hashed, counted or filtered. For a caller on another machine, a pipe may lead to a terminal. */
static bool is_inspected(const struct relay *relay)
{
    return is_seen(relay) || is_counted(relay) || relay->pump.to_terminal;
}

static bool has_thread(const struct relay *relay)
{
    return relay->pipe.socket >= 0;
}

static bool sandbox_is_idle(const struct keeper *keeper)
{
    for (const struct job *job = keeper->jobs; job; job = job->next)
        if (job->slot && !job->ending.alone)
            return false;
    return true;
}

static size_t on_bytes(void *owner, char *bytes, size_t size)
{
    struct relay *relay = owner;
    struct streams *streams = relay->streams;
    if (relay->outer < 0)
        return size;
    streams->quiet_ticks = 0;
    if (is_counted(relay)) {
        uint64_t room = streams->output_limit_bytes - streams->output_bytes;
        if (size > room) {
            size = (size_t)room;
            streams->over_limit(streams->owner);
        }
        streams->output_bytes += size;
    }
    if (is_seen(relay))
        streams->seen(streams->owner, index_of(relay), bytes, size);
    return size;
}

static void check_flushed(struct streams *streams)
{
    for (size_t i = 0; i < streams->relay_count; i++)
        if (streams->relays[i].awaited)
            return;
    timer_stop(&streams->stall);
    if (streams->flushing) {
        streams->flushing = false;
        streams->flushed(streams->owner);
    }
}

static void close_outer(struct relay *relay)
{
    if (index_of(relay) == RELAY_TERMINAL_OUTPUT && relay->outer >= 0)
        shutdown(relay->outer, SHUT_WR); /* the input's copy of the socket may still be open */
    watch_stop(&relay->reader_watch);
    close_fd(&relay->outer);
}

static void close_relay(struct relay *relay)
{
    relay->awaited = false;
    pump_stop(&relay->pump);
    watch_stop(&relay->pipe_watch);
    command_pipe_close(&relay->pipe, sandbox_is_idle(relay->streams->keeper));
    close_fd(&relay->inner);
    close_fd(&relay->unread_input);
    close_outer(relay);
}

static void start_pump(struct relay *relay)
{
    struct loop *loop = relay->streams->keeper->loop;
    if (relay->output)
        pump_start(&relay->pump, loop, has_thread(relay) ? relay->pipe.socket : relay->inner, relay->outer);
    else
        pump_start(&relay->pump, loop, relay->outer, relay->inner);
}

static void on_input_done(void *owner, int cause)
{
    struct relay *relay = owner;
    (void)cause;
    close_fd(&relay->inner);
}

static void on_output_done(void *owner, int cause)
{
    struct relay *relay = owner;
    struct streams *streams = relay->streams;
    bool flushed = !cause && relay->flushes_due;
    if (cause && cause != EPIPE && cause != ECONNRESET && cause != EIO)
        streams->write_errno = cause;
    relay->flushes_due -= flushed;
    if (flushed && (relay->flushes_due || !relay->awaited)) { /* by a flush that was given up */
        start_pump(relay);
        return;
    }
    relay->awaited = false;
    /* The command learns of a reader that has gone as it would outside: by SIGPIPE, or a terminal's hang-up. */
    if (!flushed)
        close_relay(relay);
    if (index_of(relay) == RELAY_TERMINAL_OUTPUT && cause)
        close_relay(&streams->relays[RELAY_TERMINAL_INPUT]);
    check_flushed(streams);
}

static void on_reader_gone(void *owner, short revents)
{
    (void)revents;
    on_output_done(owner, EPIPE);
}

/* So that `while read line; do cordon run ...; done <file` loses no line to a command that reads none. */
static void give_back(const struct relay *relay, size_t size)
{
    if (relay->unread_input >= 0 && size)
        lseek(relay->outer, -(off_t)size, SEEK_CUR);
}

static void stop_feeding(struct relay *relay)
{
    give_back(relay, pump_held_bytes(&relay->pump));
    pump_stop(&relay->pump);
}

static void on_input_finished(void *owner, short revents)
{
    struct relay *relay = owner;
    int unread = 0;
    (void)revents;
    stop_feeding(relay);
    if (relay->unread_input >= 0 && ioctl(relay->unread_input, FIONREAD, &unread) == 0)
        give_back(relay, (size_t)unread);
    close_relay(relay);
    check_flushed(relay->streams);
}

/* A description of the keeper's own, which need not block and so can take large writes. */
static void reopen_nonblocking(int fd)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/self/fd/%d", fd);
    int own = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (own >= 0) {
        dup3(own, fd, O_CLOEXEC);
        close(own);
    }
}

/* Output to a pipe can go past the loop, unless that inspects it, or outlives the reader to discard it. */
static bool goes_direct(const struct relay *relay)
{
    return relay->reader_watch.link && relay->streams->keeper->plan->one_shot && !is_inspected(relay);
}

static int start_thread(struct relay *relay)
{
    if (relay->reader_watch.link)
        reopen_nonblocking(relay->outer);
    if (goes_direct(relay))
        relay->pipe.sink = fcntl(relay->outer, F_DUPFD_CLOEXEC, 0);
    return command_pipe_start(&relay->pipe);
}

static void on_first_bytes(void *owner, short revents)
{
    struct relay *relay = owner;
    watch_stop(&relay->pipe_watch);
    if (relay->output && !(revents & POLLIN)) {
        close_outer(relay);
    } else if (start_thread(relay) < 0) {
        on_output_done(relay, errno);
    } else if (relay->output) {
        start_pump(relay);
    } else {
        relay->pipe_watch.ready = on_input_finished;
        watch_set(relay->streams->keeper->loop, &relay->pipe_watch, relay->pipe.socket, POLLIN);
    }
}

/* The thread can look ahead only in a pipe, so any other input is pumped into one. */
static int open_source(struct relay *relay, const struct stat *status)
{
    int ends[2];
    if (S_ISFIFO(status->st_mode) && !is_seen(relay)) {
        relay->pipe.source = take_fd(&relay->outer);
        return 0;
    }
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    relay->pipe.source = ends[0];
    relay->inner = ends[1];
    if (S_ISREG(status->st_mode))
        relay->unread_input = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    start_pump(relay);
    return 0;
}

static bool has_ended(int pipe)
{
    struct pollfd question = { .fd = pipe, .events = POLLIN };
    return wait_any(&question, 1, 0) > 0 && question.revents == POLLHUP;
}

/* Returns the command's end. */
static int open_relay(struct relay *relay, const struct stat *status)
{
    const struct keeper *keeper = relay->streams->keeper;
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
    if (relay->output && S_ISFIFO(status->st_mode))
        watch_set(keeper->loop, &relay->reader_watch, relay->outer, POLLHUP);
    return far;
}

/* A tunnel is a relay in itself, and without walls there is nothing to keep the command from. */
static bool needs_no_relay(const struct relay *relay, const struct stat *status)
{
    const struct keeper *keeper = relay->streams->keeper;
    struct statfs system;
    return (keeper->tunnel || keeper->provider->tier == TIER_NONE) && !is_inspected(relay) &&
           (keeper->plan->one_shot || !relay->output) && S_ISFIFO(status->st_mode) &&
           fstatfs(relay->outer, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

static int connect_relay(struct relay *relay, const struct stat *status, struct message *message)
{
    int far = needs_no_relay(relay, status) ? take_fd(&relay->outer) : open_relay(relay, status);
    if (far >= 0)
        message_add_fd(message, far);
    return far;
}

static int open_stream(struct streams *streams, int index, struct command *command, struct stat *seen,
                       struct message *message, cordon_error *error)
{
    struct relay *relay = &streams->relays[index];
    struct stat *status = &seen[index];
    if (fstat(relay->outer, status) < 0)
        return fail_errno(error, "use %s", stream_names[index]);
    if (S_ISDIR(status->st_mode))
        return fail(error, CORDON_ERROR_INVALID, "%s is a folder, which would open the host's files to the command",
                    stream_names[index]);
    relay->pump.to_terminal = relay->output && command->to_terminal >> index & 1;
    bool shared = index == CORDON_STDERR && command->streams[CORDON_STDOUT] == STREAM_DESCRIPTOR &&
                  status->st_dev == seen[CORDON_STDOUT].st_dev && status->st_ino == seen[CORDON_STDOUT].st_ino &&
                  !(streams->seen && S_ISCHR(status->st_mode));
    bool null = S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 3) && !is_seen(relay) && !is_counted(relay);
    if (shared || null) {
        command->streams[index] = shared ? STREAM_SAME_AS_STDOUT : STREAM_NULL; /* one pipe keeps their order */
        close_fd(&relay->outer);
        return 0;
    }
    return connect_relay(relay, status, message) < 0 ? fail_errno(error, "relay %s", stream_names[index]) : 0;
}

/* A connected Unix socket leads to its peer and nowhere else, and so is passed as it is. */
static int open_kept(struct relay *relay, struct kept_descriptor *kept, struct message *message, cordon_error *error)
{
    struct stat status;
    if (kept->access == KEPT_SOCKET) {
        message_add_fd(message, take_fd(&kept->fd));
        return 0;
    }
    relay->outer = take_fd(&kept->fd);
    relay->pump.to_terminal = relay->output && kept->to_terminal;
    if (fstat(relay->outer, &status) < 0 || connect_relay(relay, &status, message) < 0)
        return fail_errno(error, "relay descriptor %d", kept->number);
    return 0;
}

static int open_terminal(struct streams *streams, struct terminal *terminal, struct message *message,
                         cordon_error *error)
{
    int master;
    int slave;
    int opened = terminal->wanted ? pty_open_for(&streams->keeper->instance, &master, &slave) : 0;
    if (opened < 0)
        return fail_errno(error, "open a terminal");
    terminal->passed = opened;
    if (opened) {
        message_add_fd(message, slave);
        streams_attach_terminal(streams, master);
    }
    return 0;
}

static void add_relay(struct streams *streams, bool output, int outer)
{
    struct relay *relay = &streams->relays[streams->relay_count++];
    *relay = (struct relay){
        .streams = streams,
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

int streams_open(struct streams *streams, struct command *command, int fds[JOB_FD_COUNT], struct message *message,
                 cordon_error *error)
{
    struct stat seen[3] = { 0 };
    streams->detached = command->detach;
    if (!(streams->relays = malloc((RELAY_COUNT + command->kept_count) * sizeof(struct relay)))) {
        for (int i = 0; i < JOB_FD_COUNT; i++)
            close_fd(&fds[i]);
        return fail_memory(error);
    }
    for (int i = 0; i < 3; i++)
        add_relay(streams, i != CORDON_STDIN, take_fd(&fds[i]));
    add_relay(streams, false, -1);
    add_relay(streams, true, take_fd(&fds[JOB_TERMINAL]));
    int status = open_terminal(streams, &command->terminal, message, error);
    for (int i = 0; status == 0 && i < 3; i++)
        if (command->streams[i] == STREAM_DESCRIPTOR)
            status = open_stream(streams, i, command, seen, message, error);
    for (size_t i = 0; status == 0 && i < command->kept_count; i++) {
        add_relay(streams, command->kept[i].access == KEPT_WRITE, -1);
        if (command->kept[i].kind == STREAM_DESCRIPTOR)
            status = open_kept(&streams->relays[RELAY_COUNT + i], &command->kept[i], message, error);
    }
    return status;
}

void streams_attach_terminal(struct streams *streams, int master)
{
    struct relay *input = &streams->relays[RELAY_TERMINAL_INPUT];
    struct relay *output = &streams->relays[RELAY_TERMINAL_OUTPUT];
    if (output->outer < 0 || output->inner >= 0 || set_nonblocking(master) < 0) {
        close(master);
        return;
    }
    output->inner = master;
    input->inner = fcntl(master, F_DUPFD_CLOEXEC, 0);
    input->outer = fcntl(output->outer, F_DUPFD_CLOEXEC, 0);
    start_pump(output);
    if (input->inner >= 0 && input->outer >= 0)
        start_pump(input);
}

static bool awaits_reader(const struct relay *relay)
{
    return pump_held_bytes(&relay->pump) || (goes_direct(relay) && !wait_ready(relay->outer, POLLOUT, 0));
}

/* A reader may take as long as it likes, but not the command's side. */
static void on_stall_tick(void *owner)
{
    struct streams *streams = owner;
    for (size_t i = 0; i < streams->relay_count; i++)
        if (awaits_reader(&streams->relays[i]))
            streams->quiet_ticks = 0;
    if (streams->quiet_ticks++ < STALL_TICKS) {
        timer_start(streams->keeper->loop, &streams->stall, STALL_TICK_MS);
        return;
    }
    for (struct relay *relay = streams->relays; relay < streams->relays + streams->relay_count; relay++) {
        if (relay->awaited && relay->output)
            streams->write_errno = EDEADLK;
        relay->awaited = false;
    }
    check_flushed(streams);
}

static void flush_input(struct relay *relay)
{
    stop_feeding(relay);
    relay->awaited = has_thread(relay);
    if (relay->awaited)
        command_pipe_flush(&relay->pipe);
    else
        on_input_finished(relay, 0);
}

static void flush_output(struct relay *relay)
{
    struct pollfd question = { .fd = relay->pipe.fd, .events = POLLIN };
    if (relay->outer >= 0 && relay->pipe_watch.link && wait_any(&question, 1, 0) > 0)
        on_first_bytes(relay, question.revents);
    if (relay->outer < 0 || !pump_running(&relay->pump))
        return;
    relay->awaited = true;
    relay->flushes_due++;
    if (has_thread(relay))
        command_pipe_flush(&relay->pipe);
    else
        pump_finish(&relay->pump, TERMINAL_FLUSH_BYTES);
}

void streams_flush(struct streams *streams)
{
    streams->flushing = false; /* until every relay has been asked */
    for (struct relay *relay = streams->relays; relay < streams->relays + streams->relay_count; relay++)
        (relay->output ? flush_output : flush_input)(relay);
    streams->flushing = true;
    streams->quiet_ticks = 0;
    streams->stall.due = on_stall_tick;
    streams->stall.owner = streams;
    timer_start(streams->keeper->loop, &streams->stall, STALL_TICK_MS);
    check_flushed(streams);
}

void streams_leave(struct streams *streams, bool keep_reading)
{
    streams->flushing = false;
    streams->seen = NULL;
    timer_stop(&streams->stall);
    for (struct relay *relay = streams->relays; relay < streams->relays + streams->relay_count; relay++) {
        relay->awaited = false;
        if (!keep_reading || !relay->output) {
            close_relay(relay);
            continue;
        }
        if (!streams->detached)
            close_outer(relay);
        if (!has_thread(relay))
            relay->flushes_due = 0;
        if (has_thread(relay) || relay->inner >= 0)
            start_pump(relay);
    }
}

void streams_free(struct streams *streams)
{
    streams_leave(streams, false);
    for (size_t i = 0; i < streams->relay_count; i++)
        command_pipe_free(&streams->relays[i].pipe, sandbox_is_idle(streams->keeper));
    free(streams->relays);
}
