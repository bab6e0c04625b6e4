/* The execs of a long-lived sandbox, by id. */
#include "base/scope.h"
#include "client/keeper_socket.h"
#include "client/keeper_watchdog.h"
#include "client/result.h"
#include "client/sandbox_connection.h"

struct cordon_logs {
    int socket;
    struct buffer storage;
    uint64_t missed_bytes;
    bool ended;
    cordon_result *result;
    struct keeper_watchdog *watchdog;
};

static struct buffer body_for_exec(const char *exec_id)
{
    struct buffer body = { 0 };
    buffer_put_string(&body, exec_id);
    return body;
}

char *cordon_sandbox_ps(cordon_sandbox *sandbox, unsigned flags, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    char *report = NULL;
    buffer_put_u32(&body, flags);
    sandbox_request(sandbox, SANDBOX_PS, &body, &report, error);
    return report;
}

int cordon_sandbox_kill(cordon_sandbox *sandbox, const char *exec_id, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = body_for_exec(exec_id);
    return sandbox_request(sandbox, SANDBOX_KILL, &body, NULL, error);
}

int cordon_sandbox_signal(cordon_sandbox *sandbox, const char *exec_id, int signal_number, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = body_for_exec(exec_id);
    buffer_put_u32(&body, (uint32_t)signal_number);
    return sandbox_request(sandbox, SANDBOX_SIGNAL, &body, NULL, error);
}

int cordon_sandbox_resize(cordon_sandbox *sandbox, const char *exec_id, unsigned rows, unsigned columns,
                          cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = body_for_exec(exec_id);
    if (rows > UINT16_MAX || columns > UINT16_MAX)
        return fail(error, CORDON_ERROR_INVALID, "a terminal has at most %d rows and columns", UINT16_MAX);
    buffer_put_u16(&body, (uint16_t)rows);
    buffer_put_u16(&body, (uint16_t)columns);
    return sandbox_request(sandbox, SANDBOX_RESIZE, &body, NULL, error);
}

int cordon_sandbox_send_input(cordon_sandbox *sandbox, const char *exec_id, const void *bytes, size_t size,
                              cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    struct cursor input = cursor_over(size ? bytes : "", size);
    int status = socket;
    for (bool first = true; status >= 0 && (first || input.left); first = false) {
        AUTO(buffer_free) struct buffer body = body_for_exec(exec_id);
        size_t piece = input.left < SANDBOX_PIECE_BYTES ? input.left : SANDBOX_PIECE_BYTES;
        buffer_add(&body, cursor_bytes(&input, piece), piece);
        status = keeper_socket_request(sandbox, socket, SANDBOX_INPUT, &body, NULL, error);
    }
    if (status == -CORDON_ERROR_TIMEOUT)
        return fail(error, CORDON_ERROR_TIMEOUT, "exec %s is not reading its input", exec_id);
    return status;
}

int cordon_sandbox_close_input(cordon_sandbox *sandbox, const char *exec_id, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = body_for_exec(exec_id);
    return sandbox_request(sandbox, SANDBOX_CLOSE_INPUT, &body, NULL, error);
}

cordon_logs *cordon_logs_open(cordon_sandbox *sandbox, const char *exec_id, unsigned flags, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = body_for_exec(exec_id);
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    buffer_put_u32(&body, flags);
    if (socket < 0 || keeper_socket_request(sandbox, socket, SANDBOX_LOGS, &body, NULL, error) < 0)
        return NULL;
    AUTO_FREE cordon_logs *logs = calloc(1, sizeof(*logs));
    if (!logs)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    if (!logs || !(logs->watchdog = keeper_watchdog_start(sandbox, socket, 0, error)))
        return NULL;
    logs->socket = take_fd(&socket);
    return take_pointer(&logs);
}

void cordon_logs_free(cordon_logs *logs)
{
    if (!logs)
        return;
    keeper_watchdog_stop(logs->watchdog);
    close(logs->socket);
    buffer_free(&logs->storage);
    cordon_result_free(logs->result);
    free(logs);
}

int cordon_logs_fd(const cordon_logs *logs)
{
    return logs->socket;
}

static int read_result(cordon_logs *logs, struct cursor *body, cordon_error *error)
{
    const char *result = cursor_string(body);
    logs->ended = true;
    keeper_watchdog_stop(take_pointer(&logs->watchdog));
    if (!result[0])
        return 0;
    json_t *fields = json_loads(result, 0, NULL);
    if (!fields)
        return fail(error, CORDON_ERROR_PROTOCOL, "the sandbox's supervisor process sent a malformed result");
    logs->result = result_from_fields(fields, error);
    return logs->result ? 0 : -CORDON_ERROR_SYSTEM;
}

int cordon_logs_read(cordon_logs *logs, enum cordon_stream *stream, const void **bytes, cordon_error *error)
{
    AUTO(message_close_fds) struct message message = { 0 };
    if (logs->ended)
        return 0;
    int status = keeper_watchdog_explain(logs->watchdog,
                                         message_receive(logs->socket, &message, &logs->storage, -1, error), error);
    if (status == -CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_GONE, "the sandbox ended before all of the output was read");
    if (status < 0)
        return status;
    if (message.type == SANDBOX_FAILED)
        return message_get_error(&message.body, error);
    if (message.type == SANDBOX_DONE)
        return read_result(logs, &message.body, error);
    *stream = cursor_u8(&message.body) == CORDON_STDERR ? CORDON_STDERR : CORDON_STDOUT;
    logs->missed_bytes += cursor_u64(&message.body);
    size_t size = message.body.left;
    if (message.type != SANDBOX_OUTPUT || message.body.failed || size == 0 || size > SANDBOX_PIECE_BYTES)
        return fail(error, CORDON_ERROR_PROTOCOL, "the sandbox's supervisor process sent malformed output");
    *bytes = cursor_bytes(&message.body, size);
    return (int)size;
}

uint64_t cordon_logs_missed(const cordon_logs *logs)
{
    return logs->missed_bytes;
}

const cordon_result *cordon_logs_result(const cordon_logs *logs)
{
    return logs->result;
}
