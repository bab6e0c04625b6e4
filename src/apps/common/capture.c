#include "apps/common/capture.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/poll_set.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/ioctl.h>

/* What is polled: the two pipes, and then the command's end. */
enum { PIPE_COUNT = 2, SOURCE_END = PIPE_COUNT };

struct capture {
    cordon_exec *exec;
    int sources;
    int pipes[PIPE_COUNT];
    bool ended;
    int unread_bytes[PIPE_COUNT]; /* of what the pipes held at the end */
    cordon_result *result;
};

static int watch_source(const struct capture *capture, int fd, unsigned source, cordon_error *error)
{
    if (poll_set_add(capture->sources, fd, POLLIN, (union poll_tag){ .number = (int)source }) < 0)
        return fail_errno(error, "watch the command");
    return 0;
}

/* Returns the command's end of the pipe. */
static int connect_pipe(struct capture *capture, cordon_command *command, unsigned index, cordon_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe for the command");
    AUTO_CLOSE int write_end = ends[1];
    capture->pipes[index] = ends[0];
    if (set_nonblocking(ends[0]) < 0)
        return fail_errno(error, "make a pipe for the command");
    int status = watch_source(capture, ends[0], index, error);
    if (status == 0)
        status = cordon_command_set_descriptor(command, CORDON_STDOUT + index, write_end, error);
    return status < 0 ? status : take_fd(&write_end);
}

static bool start(struct capture *capture, cordon_sandbox *sandbox, cordon_command *command, cordon_error *error)
{
    if ((capture->sources = poll_set_open()) < 0) {
        error_set_errno(error, "watch the command");
        return false;
    }
    AUTO_CLOSE int out = connect_pipe(capture, command, 0, error);
    AUTO_CLOSE int err = out < 0 ? out : connect_pipe(capture, command, 1, error);
    return err >= 0 && (capture->exec = cordon_sandbox_exec(sandbox, command, error)) &&
           watch_source(capture, cordon_exec_fd(capture->exec), SOURCE_END, error) == 0;
}

struct capture *capture_start(cordon_sandbox *sandbox, cordon_command *command, cordon_error *error)
{
    struct capture *capture = malloc(sizeof(*capture));
    if (!capture) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *capture = (struct capture){ .sources = -1, .pipes = { -1, -1 } };
    if (start(capture, sandbox, command, error))
        return capture;
    capture_free(capture);
    return NULL;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    cordon_result_free(capture->result);
    cordon_exec_free(capture->exec);
    for (size_t i = 0; i < PIPE_COUNT; i++)
        close_fd(&capture->pipes[i]);
    close_fd(&capture->sources);
    free(capture);
}

int capture_kill(struct capture *capture, cordon_error *error)
{
    return cordon_exec_kill(capture->exec, error);
}

int capture_fd(const struct capture *capture)
{
    return capture->sources;
}

static int read_pipe(struct capture *capture, unsigned index, enum cordon_stream *stream, char *piece,
                     cordon_error *error)
{
    ssize_t size = read(capture->pipes[index], piece, CAPTURE_PIECE_BYTES);
    *stream = CORDON_STDOUT + index;
    /* Closing is not enough while a child that another thread is starting has a copy. */
    if (size == 0)
        poll_set_remove(capture->sources, capture->pipes[index]);
    if (size < 0)
        return errno == EAGAIN ? 0 : fail_errno(error, "read the command's output");
    return (int)size;
}

/* Takes what was waiting at the end and no more, since a process that the command left behind may write for ever. */
static int read_rest(struct capture *capture, enum cordon_stream *stream, char *piece, cordon_error *error)
{
    for (unsigned i = 0; i < PIPE_COUNT; i++) {
        int size = capture->unread_bytes[i] > 0 ? read_pipe(capture, i, stream, piece, error) : 0;
        capture->unread_bytes[i] = size > 0 ? capture->unread_bytes[i] - size : 0;
        if (size != 0)
            return size;
    }
    if (!capture->result)
        capture->result = cordon_exec_wait(capture->exec, error);
    return capture->result ? 0 : -error->code;
}

int capture_read(struct capture *capture, enum cordon_stream *stream, char piece[CAPTURE_PIECE_BYTES],
                 cordon_error *error)
{
    struct poll_ready ready;
    if (capture->ended)
        return read_rest(capture, stream, piece, error);
    if (poll_set_wait(capture->sources, &ready, 1, 0) <= 0)
        return 0;
    if (ready.tag.number != SOURCE_END)
        return read_pipe(capture, (unsigned)ready.tag.number, stream, piece, error);
    capture->ended = true;
    for (size_t i = 0; i < PIPE_COUNT; i++)
        ioctl(capture->pipes[i], FIONREAD, &capture->unread_bytes[i]);
    return read_rest(capture, stream, piece, error);
}

const cordon_result *capture_result(const struct capture *capture)
{
    return capture->result;
}
