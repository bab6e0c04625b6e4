#include "apps/mcp/command_tools.h"

#include "apps/mcp/arguments.h"
#include "apps/mcp/commands.h"

#include <inttypes.h>

/* The official clients give up on a call after 60 s. */
enum { FOREGROUND_WAIT_MS = 50 * 1000, BACKGROUND_WAIT_MS = 1000, MAX_WAIT_S = 24 * 60 * 60 };

static uint64_t choose_wait_ms(const struct running *running, const struct request *request, const json_t *arguments)
{
    uint64_t seconds = arguments_count(arguments, "wait_seconds");
    if (json_object_get(arguments, "wait_seconds"))
        return seconds > MAX_WAIT_S ? WAIT_TO_THE_END : seconds * 1000;
    if (running->is_background)
        return BACKGROUND_WAIT_MS;
    return request->progress_token ? WAIT_TO_THE_END : FOREGROUND_WAIT_MS;
}

int command_tools_run(struct request *request, const json_t *arguments, cordon_error *error)
{
    const struct shell_command command = {
        .shell_name = arguments_text(arguments, "shell"),
        .text = json_member_text(arguments, "command"),
        .cwd = arguments_text(arguments, "cwd"),
        .input = json_object_get(arguments, "stdin"),
        .timeout_s = json_object_get(arguments, "timeout_seconds"),
        .is_background = arguments_is_on(arguments, "background"),
    };
    struct running *running = commands_start(request->session, &command, error);
    if (!running)
        return -error->code;
    commands_wait(running, request, choose_wait_ms(running, request, arguments), false);
    return 0;
}

static void list_commands(struct request *request)
{
    struct buffer text = { 0 };
    for (const struct running *running = request->session->commands; running; running = running->next) {
        buffer_add_format(&text, "id %" PRIu64 ", ", running->id);
        if (running->capture || running->was_stopped)
            buffer_add_text(&text, running->capture ? "running" : "stopped");
        else
            buffer_add_format(&text, "exit status %d", running->status);
        buffer_add_format(&text, ": %s\n", running->title);
    }
    if (!text.size)
        buffer_add_text(&text, "[no commands]\n");
    request_answer(request, &text, false);
}

int command_tools_read_output(struct request *request, const json_t *arguments, cordon_error *error)
{
    if (!json_object_get(arguments, "id")) {
        list_commands(request);
        return 0;
    }
    struct running *running = commands_find(request->session, arguments_count(arguments, "id"), error);
    if (!running)
        return -error->code;
    commands_wait(running, request, choose_wait_ms(running, request, arguments),
                  arguments_is_on(arguments, "from_start"));
    return 0;
}

int command_tools_stop(struct request *request, const json_t *arguments, cordon_error *error)
{
    struct running *running = commands_find(request->session, arguments_count(arguments, "id"), error);
    return running ? commands_stop(running, request, error) : -error->code;
}
