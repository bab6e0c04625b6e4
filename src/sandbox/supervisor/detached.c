#include "sandbox/supervisor/detached.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "sandbox/supervisor/output_reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum { READER_TIMEOUT_MS = 30 * 1000, TERMINAL_SOURCE = DETACHED_SOURCE_COUNT - 1 };

static void close_source(struct detached_source *source)
{
    watch_stop(&source->watch);
    close_fd(&source->fd);
}

/* Returns how many bytes it took. */
static size_t take_output(struct detached_source *source)
{
    char bytes[SANDBOX_PIECE_BYTES];
    ssize_t got = read(source->fd, bytes, sizeof(bytes));
    if (got > 0 && output_buffer_add(&source->detached->output, source->stream, bytes, (size_t)got))
        return (size_t)got;
    if (got >= 0 || (errno != EAGAIN && errno != EINTR))
        close_source(source);
    return 0;
}

/* Drops old output, and reads more unless a reader still needs what would have to go. */
static void update_flow(struct exec *exec)
{
    struct detached *detached = exec->detached;
    bool has_room =
        output_buffer_trim(&detached->output, detached->awaits_reader ? 0 : output_reader_oldest_needed(exec));
    for (struct detached_source *source = detached->sources; source < detached->sources + DETACHED_SOURCE_COUNT;
         source++)
        watch_set(&exec->supervisor->loop, &source->watch, source->fd, has_room && source->fd >= 0 ? POLLIN : 0);
}

static void on_output(void *owner, short revents)
{
    struct detached_source *source = owner;
    (void)revents;
    take_output(source);
    output_reader_wake_all(source->detached->exec);
    update_flow(source->detached->exec);
}

/* Takes what is waiting now and no more, since what the command left behind may write without end. */
void detached_take_waiting_output(struct detached *detached)
{
    for (struct detached_source *source = detached->sources; source < detached->sources + DETACHED_SOURCE_COUNT;
         source++) {
        int waiting = 0;
        if (source->fd < 0 || ioctl(source->fd, FIONREAD, &waiting) < 0)
            continue;
        for (size_t got; waiting > 0 && (got = take_output(source));)
            waiting -= (int)got;
    }
}

static void stop_awaiting_reader(void *owner)
{
    struct exec *exec = owner;
    exec->detached->awaits_reader = false;
    update_flow(exec);
}

void detached_resume_reader(struct connection *connection)
{
    struct exec *exec = connection->reader.exec;
    if (!exec)
        return;
    output_reader_send(connection);
    update_flow(exec);
}

void detached_add_reader(struct connection *connection, struct exec *exec, unsigned flags)
{
    exec->detached->awaits_reader = false;
    timer_stop(&exec->detached->reader_timeout);
    output_reader_start(connection, exec, &exec->detached->output, flags);
    detached_resume_reader(connection);
}

void detached_remove_reader(struct connection *connection)
{
    struct exec *exec = take_pointer(&connection->reader.exec);
    if (exec)
        update_flow(exec);
}

static struct connection *take_starter(struct exec *exec)
{
    for (struct connection *connection = exec->supervisor->connections; connection; connection = connection->next)
        if (connection->starting == exec) {
            connection->starting = NULL;
            connection->answering = false;
            return connection;
        }
    return NULL;
}

static void on_started(void *owner, uint32_t pid)
{
    struct exec *exec = ((struct detached *)owner)->exec;
    struct connection *starter = take_starter(exec);
    char id[24];
    (void)pid;
    text_print(id, sizeof(id), "%" PRIu64, exec->number);
    if (starter)
        connection_send_text(starter, CALLER_DETACHED, id);
}

static void on_finished(void *owner, json_t *result)
{
    struct exec *exec = ((struct detached *)owner)->exec;
    struct connection *starter = take_starter(exec);
    if (starter)
        caller_send_result(&starter->caller, result);
    if (!exec->result) /* which one from a snapshot may have */
        exec->result = json_incref(result);
    close_fd(&exec->detached->input);
    detached_take_waiting_output(exec->detached);
    output_reader_wake_all(exec);
    update_flow(exec);
    job_release(exec->job);
}

const struct job_listener detached_listener = { .started = on_started, .finished = on_finished };

void detached_close(struct exec *exec)
{
    detached_take_waiting_output(exec->detached);
    for (size_t i = 0; i < DETACHED_SOURCE_COUNT; i++)
        close_source(&exec->detached->sources[i]);
    output_buffer_seal(&exec->detached->output);
    update_flow(exec);
}

void detached_free(struct detached *detached)
{
    if (!detached)
        return;
    for (size_t i = 0; i < DETACHED_SOURCE_COUNT; i++)
        close_source(&detached->sources[i]);
    timer_stop(&detached->reader_timeout);
    close_fd(&detached->input);
    output_buffer_free(&detached->output);
    free(detached);
}

static int connect_pipe(struct command *command, enum cordon_stream stream, int *theirs, int *ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[stream == CORDON_STDIN];
    *theirs = ends[stream != CORDON_STDIN];
    command->streams[stream] = STREAM_DESCRIPTOR;
    return set_nonblocking(*ours);
}

static int connect_terminal(struct detached *detached, int *theirs)
{
    int ends[2];
    close_fd(theirs);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -1;
    *theirs = ends[0];
    detached->sources[TERMINAL_SOURCE].fd = ends[1];
    detached->input_is_terminal = true;
    return detached->input = fcntl(ends[1], F_DUPFD_CLOEXEC, 0);
}

/* Stands in for the caller on every stream that the caller left unconnected. */
static int connect_streams(struct detached *detached, struct command *command, int fds[JOB_FD_COUNT])
{
    if (command->terminal.wanted && connect_terminal(detached, &fds[JOB_TERMINAL]) < 0)
        return -1;
    if (!command->terminal.wanted && command->keep_stdin && command->streams[CORDON_STDIN] == STREAM_NULL &&
        connect_pipe(command, CORDON_STDIN, &fds[CORDON_STDIN], &detached->input) < 0)
        return -1;
    for (enum cordon_stream stream = CORDON_STDOUT; stream <= CORDON_STDERR; stream++)
        if (command->streams[stream] == STREAM_NULL &&
            connect_pipe(command, stream, &fds[stream], &detached->sources[stream - CORDON_STDOUT].fd) < 0)
            return -1;
    return 0;
}

static struct detached *detached_new(const struct command *command)
{
    struct detached *detached = malloc(sizeof(*detached));
    if (!detached)
        return NULL;
    *detached = (struct detached){ .input = -1, .awaits_reader = command->await_reader };
    for (size_t i = 0; i < DETACHED_SOURCE_COUNT; i++)
        detached->sources[i] = (struct detached_source){
            .detached = detached,
            .stream = i + CORDON_STDOUT == CORDON_STDERR ? CORDON_STDERR : CORDON_STDOUT,
            .fd = -1,
            .watch = { .ready = on_output, .owner = &detached->sources[i] },
        };
    return detached;
}

void detached_adopt(struct exec *exec, struct detached *detached)
{
    exec->detached = detached;
    detached->exec = exec;
    detached->reader_timeout = (struct timer){ .due = stop_awaiting_reader, .owner = exec };
    if (detached->awaits_reader)
        timer_start(&exec->supervisor->loop, &detached->reader_timeout, READER_TIMEOUT_MS);
    update_flow(exec);
}

static void release_detached(struct detached **detached)
{
    detached_free(*detached);
}

static void close_job_fds(int (*fds)[JOB_FD_COUNT])
{
    job_close_fds(*fds);
}

/* connect_streams serves those that are unconnected, and here those are the ones to leave alone. */
struct detached *detached_stand_in(struct command *command, int fds[JOB_FD_COUNT], cordon_error *error)
{
    AUTO(release_detached) struct detached *detached = detached_new(command);
    struct command inverse = *command;
    for (size_t i = 0; i < COUNT_OF(inverse.streams); i++)
        inverse.streams[i] = command->streams[i] == STREAM_DESCRIPTOR ? STREAM_NULL : STREAM_DESCRIPTOR;
    if (detached && connect_streams(detached, &inverse, fds) == 0)
        return take_pointer(&detached);
    error_set_errno(error, "connect a detached command");
    job_close_fds(fds);
    return NULL;
}

int detached_start(struct connection *connection, struct message *message, cordon_error *error)
{
    AUTO(command_free) struct command command = { 0 };
    AUTO(close_job_fds) int fds[JOB_FD_COUNT] = { -1, -1, -1, -1 };
    int status = caller_read_exec(message, &command, fds, error);
    if (status < 0)
        return status;
    AUTO(release_detached) struct detached *detached = detached_new(&command);
    if (!detached || connect_streams(detached, &command, fds) < 0)
        return fail_errno(error, "connect a detached command");
    struct exec *exec = exec_table_start(connection->supervisor, &command, fds, &detached_listener, detached, error);
    if (!exec)
        return -error->code;
    detached_adopt(exec, take_pointer(&detached));
    connection->answering = true;
    connection->request_id = connection->caller.request_id = message->id;
    connection->starting = exec;
    return 0;
}
