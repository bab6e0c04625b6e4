#include "apps/mcp/mcp.h"
#include "base/scope.h"
#include "base/text.h"
#include "client/exec.h"
#include "client/sandbox.h"
#include "client/summary.h"
#include "os/pump.h"

#include <fcntl.h>
#include <string.h>

enum { DEFAULT_TIMEOUT_S = 600 };

struct stream {
    struct pump pump;
    struct excerpt excerpt;
    int fd;
};

struct running {
    struct running *next;
    struct session *session;
    json_t *id;
    cordon_exec *exec;
    struct watch end;
    struct stream streams[2];
};

static void running_free(struct running *running)
{
    struct running **link = &running->session->commands;
    while (*link != running)
        link = &(*link)->next;
    *link = running->next;
    watch_stop(&running->end);
    cordon_exec_free(running->exec);
    for (size_t i = 0; i < COUNT_OF(running->streams); i++) {
        pump_stop(&running->streams[i].pump);
        close_fd(&running->streams[i].fd);
        excerpt_free(&running->streams[i].excerpt);
    }
    json_decref(running->id);
    free(running);
}

void commands_cancel(struct session *session, const json_t *id)
{
    for (struct running *running = session->commands, *next; running; running = next) {
        next = running->next;
        if (!id || json_equal(id, running->id))
            running_free(running);
    }
}

/* The kernel tells Cordon of no refused file or socket, but the command usually does. */
static bool sounds_refused(const struct buffer *text)
{
    static const char *const phrases[] = { "Read-only file system",  "Permission denied", "Operation not permitted",
                                           "Network is unreachable", "Could not resolve", "name resolution",
                                           "Device or resource busy" };
    for (size_t i = 0; text->size && i < COUNT_OF(phrases); i++)
        if (memmem(text->data, text->size, phrases[i], strlen(phrases[i])))
            return true;
    return false;
}

static void answer(struct running *running, const cordon_result *result)
{
    AUTO(strings_free) struct strings lines = { 0 };
    struct buffer text = { 0 };
    int status = cordon_result_status(result);
    excerpt_write(&running->streams[0].excerpt, &text);
    if (running->streams[1].excerpt.total_bytes)
        buffer_add_text(&text, "[stderr]\n");
    excerpt_write(&running->streams[1].excerpt, &text);
    bool refused = json_array_size(json_object_get(result->fields, "denials")) || sounds_refused(&text);
    result_summarize(result->fields, &lines);
    for (size_t i = 0; i < lines.count; i++)
        buffer_add_format(&text, "[cordon: %s]\n", lines.items[i]);
    if (refused)
        buffer_add_format(&text, "[cordon: the sandbox's policy may have denied something. %s]\n",
                          running->session->walls);
    if (status || !text.size)
        buffer_add_format(&text, "[exit status %d]\n", status);
    session_answer(running->session, running->id, &text, status != 0);
}

static void on_end(void *owner, short revents)
{
    struct running *running = owner;
    cordon_error error;
    (void)revents;
    cordon_result *result = cordon_exec_wait(running->exec, &error);
    /* All that the command wrote is in the pipes by now, and they hold no more than this. */
    for (size_t i = 0; i < COUNT_OF(running->streams); i++)
        pump_finish(&running->streams[i].pump, MCP_MAX_MESSAGE_BYTES);
    if (result)
        answer(running, result);
    else
        session_answer_error(running->session, running->id, &error);
    cordon_result_free(result);
    running_free(running);
}

static size_t on_output(void *owner, char *bytes, size_t size)
{
    excerpt_add(owner, bytes, size);
    return size;
}

static void on_output_end(void *owner, int cause)
{
    (void)owner;
    (void)cause;
}

/* Returns the end for the command to write. */
static int open_stream(struct running *running, cordon_command *command, enum cordon_stream which, cordon_error *error)
{
    struct stream *stream = &running->streams[which - CORDON_STDOUT];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "make a pipe for the command");
    stream->fd = ends[0];
    stream->pump = (struct pump){ .tap = on_output, .done = on_output_end, .owner = &stream->excerpt };
    pump_start(&stream->pump, &running->session->loop, stream->fd, -1);
    cordon_command_set_descriptor(command, which, ends[1], NULL);
    return ends[1];
}

static int apply_arguments(cordon_command *command, const json_t *arguments, cordon_error *error)
{
    const char *cwd = json_member_text(arguments, "cwd");
    const json_t *input = json_object_get(arguments, "stdin");
    const json_t *seconds = json_object_get(arguments, "timeout_seconds");
    char timeout[32];
    text_print(timeout, sizeof(timeout), "%llds",
               json_is_integer(seconds) ? json_integer_value(seconds) : DEFAULT_TIMEOUT_S);
    int status = cordon_command_set(command, "timeout", timeout, error);
    if (status == 0 && cwd && cwd[0])
        status = command_set_listed_cwd(command, cwd, error);
    if (status == 0 && json_is_string(input))
        status = cordon_command_set_input(command, json_string_value(input), json_string_length(input), error);
    return status;
}

static int start(struct running *running, cordon_command *command, cordon_error *error)
{
    struct session *session = running->session;
    AUTO_CLOSE int output = open_stream(running, command, CORDON_STDOUT, error);
    AUTO_CLOSE int errors = output < 0 ? output : open_stream(running, command, CORDON_STDERR, error);
    if (errors < 0 || !(running->exec = cordon_sandbox_exec(session->sandbox, command, error)))
        return -error->code;
    running->end = (struct watch){ .ready = on_end, .owner = running };
    watch_set(&session->loop, &running->end, cordon_exec_fd(running->exec), POLLIN);
    return 0;
}

int tool_run_command(struct session *session, json_t *id, const json_t *arguments, cordon_error *error)
{
    const char *const argv[] = { session->shell, "-c", json_member_text(arguments, "command"), NULL };
    size_t count = 0;
    for (const struct running *other = session->commands; other; other = other->next)
        count++;
    if (count == MCP_MAX_COMMANDS)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d commands run at once", MCP_MAX_COMMANDS);
    struct running *running = malloc(sizeof(*running));
    if (!running)
        return fail_memory(error);
    *running =
        (struct running){ session->commands, session, json_incref(id), .streams = { { .fd = -1 }, { .fd = -1 } } };
    session->commands = running;
    cordon_command *command = cordon_command_new(argv, error);
    int status = command ? apply_arguments(command, arguments, error) : -error->code;
    if (status < 0 || (status = start(running, command, error)) < 0)
        running_free(running);
    cordon_command_free(command);
    return status;
}
