/* Input and captured output go through files in memory, which the keeper reads and writes like any other. So a handle
 * is just a socket, and needs no thread or loop however much the command writes. */
#include "client/exec.h"

#include "base/scope.h"
#include "client/inherit.h"
#include "client/keeper_watchdog.h"
#include "client/outcome.h"
#include "client/receipt.h"
#include "client/sandbox_connection.h"
#include "os/filesystem.h"
#include "os/wait.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { SEND_TIMEOUT_MS = 60 * 1000, BRIEF_WAIT_MS = 5 };

struct cordon_exec {
    int socket;
    int terminal;
    int captures[2];
    bool finished, has_ended_well, is_trusted, is_partial;
    json_t *fields;       /* the result, once it has come and until it is given */
    char *json;           /* the same as a trusted keeper wrote it, unless the fields may have changed */
    struct strings texts; /* NAME=TEXT */
    struct pending_receipt receipt;
    struct exec_hooks hooks;
    struct keeper_watchdog *watchdog; /* or NULL */
};

static int add_stream(cordon_exec *exec, const cordon_command *command, int stream, struct command *wire,
                      struct message *message)
{
    bool merged = stream == CORDON_STDERR && command->merges_stderr;
    int fd = command->fds[merged ? CORDON_STDOUT : stream];
    AUTO_CLOSE int input = -1;
    if (stream == CORDON_STDIN && command->has_input) {
        fd = input = filesystem_open_memory("cordon", command->input.data, command->input.size);
    } else if (fd < 0 && (wire->terminal.wanted || wire->detach || stream == CORDON_STDIN)) {
        wire->streams[stream] = wire->terminal.wanted ? STREAM_TERMINAL : STREAM_NULL;
        return 0;
    } else if (fd >= 0) {
        wire->to_terminal |= (uint8_t)((stream != CORDON_STDIN && isatty(fd)) << stream);
    } else {
        if (!merged)
            exec->captures[stream - 1] = filesystem_open_memory("cordon", NULL, 0);
        fd = exec->captures[merged ? 0 : stream - 1];
        wire->captured |= (uint8_t)(1 << stream);
    }
    if (fd < 0 || (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    wire->streams[stream] = STREAM_DESCRIPTOR;
    message_add_fd(message, fd);
    return 0;
}

static int send_command(cordon_exec *exec, const cordon_command *command, cordon_error *error)
{
    AUTO(message_close_fds) struct message message = { .type = CALLER_EXEC };
    AUTO(buffer_free) struct buffer body = { 0 };
    struct command wire = command->wire;
    int ends[2];
    if (receipt_prepare(&exec->receipt, command, error) < 0)
        return -1;
    wire.receipt = exec->receipt.wanted;
    for (int stream = 0; stream < 3; stream++)
        if (add_stream(exec, command, stream, &wire, &message) < 0)
            return fail_errno(error, "connect the command's streams");
    if (wire.terminal.wanted) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return fail_errno(error, "connect the command's terminal");
        exec->terminal = ends[0];
        message_add_fd(&message, ends[1]);
    }
    if (inherit_add_descriptors(command, &wire, &message, error) < 0)
        return -1;
    inherit_settings(&wire);
    command_put(&body, &wire);
    strings_free(&wire.presentation);
    if (command->before_start)
        command->before_start();
    if (command->let_keeper_read)
        return message_send_with(exec->socket, &message, &body, command->let_keeper_read, command->keeper_context,
                                 error);
    return message_send(exec->socket, &message, &body, SEND_TIMEOUT_MS, error);
}

static void read_result(cordon_exec *exec, const struct cursor *body)
{
    exec->json = exec->is_trusted ? strndup((const char *)body->at, body->left) : NULL;
    exec->fields = exec->json && !exec->receipt.wanted ? result_parse_start(exec->json) : NULL;
    exec->is_partial = exec->fields;
    if (!exec->fields)
        exec->fields = json_loadb((const char *)body->at, body->left, 0, NULL);
    exec->has_ended_well = exec->fields;
}

int exec_next_stop(cordon_exec *exec, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    int status = exec->finished ? 0 : message_receive(exec->socket, &message, &storage, -1, error);
    if (exec->finished || status < 0)
        return keeper_watchdog_explain(exec->watchdog, status, error);
    if (message.type == CALLER_STOPPED)
        return (int)(cursor_u32(&message.body) & 0x7f);
    if (message.type == CALLER_TERMINAL_WANTED)
        return EXEC_WANTS_TERMINAL;
    if (message.type == CALLER_RECORDED && exec->hooks.recorded) {
        exec->hooks.recorded(exec->hooks.owner, cursor_string(&message.body));
        return EXEC_GOES_ON;
    }
    exec->finished = true;
    keeper_watchdog_stop(take_pointer(&exec->watchdog));
    if (message.type == CALLER_FAILED)
        return message_get_error(&message.body, error);
    if (message.type == CALLER_DETACHED) {
        exec_set_text(exec, "id", strdup(cursor_string(&message.body)));
        return 0;
    }
    if (message.type == CALLER_FINISHED)
        read_result(exec, &message.body);
    return json_is_object(exec->fields)
               ? 0
               : fail(error, CORDON_ERROR_PROTOCOL, "the sandbox's supervisor process sent a malformed result");
}

/* Many commands end at once, and then need no thread to watch their keeper. Some hear from it before their end. */
static bool ends_at_once(const cordon_exec *exec, const cordon_command *command)
{
    return exec->is_trusted && command->may_wait_briefly && !command->wire.job_control && !command->wire.tell_denials &&
           wait_ready(exec->socket, POLLIN, BRIEF_WAIT_MS);
}

/* The keeper of a long-lived `sandbox` is watched, in case it stops answering. */
static cordon_exec *begin(const cordon_sandbox *sandbox, int socket, const cordon_command *command, cordon_error *error)
{
    cordon_exec *exec = malloc(sizeof(*exec));
    if (!exec) {
        close(socket);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *exec = (cordon_exec){ .socket = socket, .terminal = -1, .captures = { -1, -1 } };
    exec->is_trusted = sandbox && !sandbox->host[0];
    if (send_command(exec, command, error) < 0 ||
        (sandbox && !ends_at_once(exec, command) &&
         !(exec->watchdog = keeper_watchdog_start(sandbox, socket, command->wire.timeout_ms, error))) ||
        (command->wire.detach && exec_next_stop(exec, error) < 0)) {
        cordon_exec_free(exec);
        return NULL;
    }
    return exec;
}

cordon_exec *exec_begin(int socket, const cordon_command *command, cordon_error *error)
{
    return begin(NULL, socket, command, error);
}

static int read_capture(int *fd, struct buffer *output)
{
    struct stat status;
    if (*fd < 0)
        return 0;
    char *room = fstat(*fd, &status) < 0 ? NULL : buffer_reserve(output, (size_t)status.st_size);
    for (ssize_t got = 1; room && got > 0 && output->size < (size_t)status.st_size;)
        if ((got = pread(*fd, room + output->size, (size_t)status.st_size - output->size, (off_t)output->size)) > 0)
            buffer_commit(output, (size_t)got);
    close_fd(fd);
    return room && output->size == (size_t)status.st_size ? 0 : -1;
}

json_t *exec_fields(cordon_exec *exec)
{
    json_t *all = exec->is_partial && exec->json ? json_loads(exec->json, 0, NULL) : NULL;
    if (all) {
        json_decref(exec->fields);
        exec->fields = all;
        exec->is_partial = false;
    }
    if (!exec->is_partial)
        free(take_pointer(&exec->json));
    return exec->fields;
}

cordon_result *cordon_exec_wait(cordon_exec *exec, cordon_error *error)
{
    while (!exec->finished)
        if (exec_next_stop(exec, error) < 0)
            return NULL;
    if (!exec->fields) {
        error_set(error, CORDON_ERROR_INVALID, "the command is detached, or its result has been given already");
        return NULL;
    }
    if (exec->hooks.ended)
        exec->hooks.ended(exec->hooks.owner, exec_fields(exec));
    cordon_result *result = result_from_json(take_pointer(&exec->fields), take_pointer(&exec->json), error);
    if (result)
        result->is_partial = exec->is_partial;
    for (int i = 0; result && i < 2; i++) {
        if (read_capture(&exec->captures[i], &result->output[i]) < 0) {
            error_set_errno(error, "read the command's output");
            cordon_result_free(take_pointer(&result));
        }
    }
    return receipt_issue(&exec->receipt, result);
}

/* Only the keeper can say that a command was refused. If it said nothing, the command may have run. */
cordon_result *exec_failure(cordon_exec *exec, const cordon_error *cause)
{
    return receipt_issue(&exec->receipt, exec->finished
                                             ? result_from_error(cause)
                                             : result_from_fields(result_blank(OUTCOME_FAILED, cause->message), NULL));
}

/* Frees the body. A command that has just ended is no error. */
static int send_control(cordon_exec *exec, uint16_t type, struct buffer *body, cordon_error *error)
{
    int status = message_send(exec->socket, &(struct message){ .type = type }, body, SEND_TIMEOUT_MS, error);
    buffer_free(body);
    return status == -CORDON_ERROR_GONE ? 0 : status;
}

int exec_free_terminal(cordon_exec *exec, cordon_error *error)
{
    return send_control(exec, CALLER_TERMINAL_FREE, &(struct buffer){ 0 }, error);
}

static int send_signal(cordon_exec *exec, int signal_number, bool whole_group, cordon_error *error)
{
    struct buffer body = { 0 };
    if (signal_number < 1 || signal_number >= NSIG)
        return fail(error, CORDON_ERROR_INVALID, "there is no signal %d", signal_number);
    buffer_put_u32(&body, (uint32_t)signal_number);
    buffer_put_u8(&body, whole_group);
    return send_control(exec, CALLER_SIGNAL, &body, error);
}

int cordon_exec_signal(cordon_exec *exec, int signal_number, cordon_error *error)
{
    return send_signal(exec, signal_number, false, error);
}

int exec_signal_group(cordon_exec *exec, int signal_number, cordon_error *error)
{
    return send_signal(exec, signal_number, true, error);
}

int cordon_exec_kill(cordon_exec *exec, cordon_error *error)
{
    return send_control(exec, CALLER_KILL, &(struct buffer){ 0 }, error);
}

int cordon_exec_resize(cordon_exec *exec, unsigned rows, unsigned columns, cordon_error *error)
{
    struct buffer body = { 0 };
    if (rows > UINT16_MAX || columns > UINT16_MAX)
        return fail(error, CORDON_ERROR_INVALID, "a terminal has at most %d rows and columns", UINT16_MAX);
    buffer_put_u16(&body, (uint16_t)rows);
    buffer_put_u16(&body, (uint16_t)columns);
    return send_control(exec, CALLER_RESIZE, &body, error);
}

int exec_resume(cordon_exec *exec, bool foreground, cordon_error *error)
{
    struct buffer body = { 0 };
    buffer_put_u8(&body, foreground);
    return send_control(exec, CALLER_RESUME, &body, error);
}

int cordon_exec_fd(const cordon_exec *exec)
{
    return exec->socket;
}

int cordon_exec_terminal(const cordon_exec *exec)
{
    return exec->terminal;
}

void exec_set_text(cordon_exec *exec, const char *name, char *text)
{
    if (text)
        strings_add_format(&exec->texts, "%s=%s", name, text);
    free(text);
}

void exec_set_hooks(cordon_exec *exec, const struct exec_hooks *hooks)
{
    exec->hooks = *hooks;
}

const char *cordon_exec_text(cordon_exec *exec, const char *name)
{
    return strings_value(&exec->texts, name);
}

void cordon_exec_free(cordon_exec *exec)
{
    if (!exec)
        return;
    if (exec->hooks.release)
        exec->hooks.release(exec->hooks.owner);
    keeper_watchdog_stop(exec->watchdog);
    close_fd(&exec->socket);
    close_fd(&exec->terminal);
    close_fd(&exec->captures[0]);
    close_fd(&exec->captures[1]);
    json_decref(exec->fields);
    free(exec->json);
    strings_free(&exec->texts);
    receipt_release(&exec->receipt);
    free(exec);
}

/* An idle connection is silent, unless its keeper has ended. */
static int take_spare(cordon_sandbox *sandbox)
{
    AUTO_CLOSE int socket = atomic_exchange(&sandbox->spare, -1);
    return socket >= 0 && sandbox->process == getpid() && !wait_ready(socket, POLLIN, 0) ? take_fd(&socket) : -1;
}

cordon_exec *cordon_sandbox_exec(cordon_sandbox *sandbox, const cordon_command *command, cordon_error *error)
{
    int socket = take_spare(sandbox);
    if (socket < 0)
        socket = sandbox_connect(sandbox, error);
    return socket < 0 ? NULL : begin(sandbox, socket, command, error);
}

void cordon_sandbox_free_exec(cordon_sandbox *sandbox, cordon_exec *exec)
{
    int none = -1;
    if (exec && exec->is_trusted && exec->has_ended_well && sandbox->process == getpid() &&
        atomic_compare_exchange_strong(&sandbox->spare, &none, exec->socket))
        take_fd(&exec->socket);
    cordon_exec_free(exec);
}
