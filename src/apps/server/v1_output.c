/* A command's output as a stream of JSON objects, one on each line. */
#include "apps/server/routes.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

enum { OUTPUT_COUNT = 2, ENDING = OUTPUT_COUNT, PIECE_BYTES = 64 << 10 };

static json_t *line(const char *type, const char *name, json_t *value)
{
    return json_pack("{si ss so}", "schema_version", SCHEMA_VERSION, "type", type, name, value);
}

/* Text where the piece is whole UTF-8, so that the usual case can be read as it comes. */
static int emit_output(struct request *request, enum cordon_stream stream, const void *bytes, size_t size)
{
    json_t *text = memchr(bytes, '\0', size) ? NULL : json_stringn(bytes, size);
    return emit(request, line(stream == CORDON_STDERR ? "stderr" : "stdout", text ? "text" : "base64",
                              text ? text : json_base64(bytes, size)));
}

/* Ends the stream. */
static int emit_result(struct request *request, const cordon_result *result)
{
    const char *receipt = cordon_result_receipt(result);
    json_t *last = line("result", "result", command_result(result));
    if (receipt && json_object_set_new(last, "receipt", json_loads(receipt, 0, NULL)) < 0)
        json_decref(take_pointer(&last));
    return emit(request, last) < 0 ? request_failed(request) : 1;
}

static int begin(struct request *request, int fd, producer *produce)
{
    request->stream.keepalive = json_pack("{si ss}", "schema_version", SCHEMA_VERSION, "type", "keepalive");
    return reply_stream(request, fd, produce);
}

static int produce_logs(struct request *request)
{
    enum cordon_stream stream;
    const void *bytes;
    uint64_t missed_before = cordon_logs_missed(request->logs);
    int size = cordon_logs_read(request->logs, &stream, &bytes, &request->error);
    uint64_t missed = cordon_logs_missed(request->logs) - missed_before;
    if (size < 0 || (missed && emit(request, line("missed", "bytes", json_integer((json_int_t)missed))) < 0))
        return request_failed(request);
    if (size > 0)
        return emit_output(request, stream, bytes, (size_t)size);
    return cordon_logs_result(request->logs) ? emit_result(request, cordon_logs_result(request->logs)) : 1;
}

int stream_logs(struct request *request, const char *exec_id, unsigned flags)
{
    request->logs = cordon_logs_open(request->sandbox, exec_id, flags, &request->error);
    return request->logs ? begin(request, cordon_logs_fd(request->logs), produce_logs) : request_failed(request);
}

/* Returns how many bytes it passed on. */
static int pass_on(struct request *request, unsigned output)
{
    char bytes[PIECE_BYTES];
    ssize_t size = read(request->outputs[output], bytes, sizeof(bytes));
    if (size > 0)
        return emit_output(request, CORDON_STDOUT + output, bytes, (size_t)size) < 0 ? request_failed(request)
                                                                                     : (int)size;
    /* Closing is not enough while a child that another thread is starting has a copy. */
    if (size == 0)
        epoll_ctl(request->watch, EPOLL_CTL_DEL, request->outputs[output], NULL);
    return size == 0 || errno == EAGAIN ? 0 : fail_errno(&request->error, "read the command's output");
}

/* Takes what is waiting now and no more, since what the command left behind may write without end. */
static int finish_attached(struct request *request)
{
    for (unsigned output = 0; output < OUTPUT_COUNT; output++) {
        int waiting = 0;
        ioctl(request->outputs[output], FIONREAD, &waiting);
        for (int size = 1; waiting > 0 && size > 0; waiting -= size)
            if ((size = pass_on(request, output)) < 0)
                return size;
    }
    cordon_result *result = cordon_exec_wait(request->attached, &request->error);
    int status = result ? emit_result(request, result) : request_failed(request);
    cordon_result_free(result);
    return status;
}

static int produce_attached(struct request *request)
{
    struct epoll_event event;
    if (epoll_wait(request->watch, &event, 1, 0) <= 0)
        return 0;
    if (event.data.u32 == ENDING)
        return finish_attached(request);
    return pass_on(request, event.data.u32) < 0 ? request_failed(request) : 0;
}

static int watch_source(const struct request *request, int fd, unsigned source)
{
    return epoll_ctl(request->watch, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .u32 = source } });
}

/* Returns the command's end. */
static int connect_output(struct request *request, cordon_command *command, unsigned output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(&request->error, "make a pipe");
    AUTO_CLOSE int theirs = ends[1];
    request->outputs[output] = ends[0];
    if (set_nonblocking(ends[0]) < 0 || watch_source(request, ends[0], output) < 0)
        return fail_errno(&request->error, "watch a pipe");
    int status = cordon_command_set_descriptor(command, CORDON_STDOUT + output, theirs, &request->error);
    return status < 0 ? status : take_fd(&theirs);
}

int stream_attached(struct request *request, cordon_command *command)
{
    if ((request->watch = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return fail_errno(&request->error, "watch the command");
    AUTO_CLOSE int out = connect_output(request, command, 0);
    AUTO_CLOSE int err = out < 0 ? out : connect_output(request, command, 1);
    if (err < 0 || !(request->attached = cordon_sandbox_exec(request->sandbox, command, &request->error)))
        return request_failed(request);
    if (watch_source(request, cordon_exec_fd(request->attached), ENDING) < 0)
        return fail_errno(&request->error, "watch the command");
    return begin(request, request->watch, produce_attached);
}
