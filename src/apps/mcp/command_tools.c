#include "apps/mcp/command_tools.h"

#include "api/long_lived.h"
#include "apps/common/capture.h"
#include "apps/common/handles.h"
#include "apps/mcp/excerpt.h"
#include "base/text.h"

#include <string.h>

enum { DEFAULT_TIMEOUT_S = 600, MAX_COMMANDS = 16 };

struct running {
    struct running *next;
    struct mcp_session *session;
    json_t *id;
    struct capture *capture;
    struct watch watch;
    struct excerpt output, errors;
};

static void running_free(struct running *running)
{
    struct running **link = &running->session->commands;
    while (*link != running)
        link = &(*link)->next;
    *link = running->next;
    watch_stop(&running->watch);
    capture_free(running->capture);
    excerpt_free(&running->output);
    excerpt_free(&running->errors);
    json_decref(running->id);
    free(running);
}

void command_tools_cancel(struct mcp_session *session, const json_t *id)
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
    excerpt_write(&running->output, &text);
    if (running->errors.total_bytes)
        buffer_add_text(&text, "[stderr]\n");
    excerpt_write(&running->errors, &text);
    bool refused = long_lived_summarize_result(result, &lines) || sounds_refused(&text);
    for (size_t i = 0; i < lines.count; i++)
        buffer_add_format(&text, "[cordon: %s]\n", lines.items[i]);
    if (refused)
        buffer_add_format(&text, "[cordon: the sandbox's policy may have denied something. %s]\n",
                          running->session->policy_words);
    if (status || !text.size)
        buffer_add_format(&text, "[exit status %d]\n", status);
    session_answer(running->session, running->id, &text, status != 0);
}

static void on_ready(void *owner, short revents)
{
    struct running *running = owner;
    char piece[CAPTURE_PIECE_BYTES];
    enum cordon_stream stream;
    cordon_error error;
    (void)revents;
    int size = capture_read(running->capture, &stream, piece, &error);
    if (size > 0)
        excerpt_add(stream == CORDON_STDERR ? &running->errors : &running->output, piece, (size_t)size);
    if (size >= 0 && !capture_result(running->capture))
        return;
    if (size < 0)
        session_answer_error(running->session, running->id, &error);
    else
        answer(running, capture_result(running->capture));
    running_free(running);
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
        status = long_lived_set_listed_cwd(command, cwd, error);
    if (status == 0 && json_is_string(input))
        status = cordon_command_set_input(command, json_string_value(input), json_string_length(input), error);
    return status;
}

int command_tools_run(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error)
{
    const char *const argv[] = { session->shell, "-c", json_member_text(arguments, "command"), NULL };
    size_t count = 0;
    for (const struct running *other = session->commands; other; other = other->next)
        count++;
    if (count == MAX_COMMANDS)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d commands run at once", MAX_COMMANDS);
    AUTO_COMMAND cordon_command *command = cordon_command_new(argv, error);
    if (!command || apply_arguments(command, arguments, error) < 0)
        return -error->code;
    struct running *running = malloc(sizeof(*running));
    if (!running)
        return fail_memory(error);
    *running = (struct running){ session->commands, session, json_incref(id),
                                 .watch = { .ready = on_ready, .owner = running } };
    session->commands = running;
    if (!(running->capture = capture_start(session->sandbox, command, error))) {
        running_free(running);
        return -error->code;
    }
    watch_set(&session->loop, &running->watch, capture_fd(running->capture), POLLIN);
    return 0;
}
