#include "protocol/command.h"

#include "base/scope.h"

#include "protocol/error_code.h"
#include <string.h>

static void terminal_put(struct buffer *body, const struct terminal *terminal)
{
    buffer_put_u8(body, terminal->wanted);
    buffer_put_u8(body, terminal->background);
    buffer_put_u8(body, terminal->passed);
    buffer_put_u16(body, terminal->rows);
    buffer_put_u16(body, terminal->columns);
    buffer_put_u8(body, terminal->has_modes);
    for (size_t i = 0; i < COUNT_OF(terminal->modes); i++)
        buffer_put_u32(body, terminal->modes[i]);
    buffer_add(body, terminal->control, sizeof(terminal->control));
}

static void terminal_get(struct cursor *body, struct terminal *terminal)
{
    terminal->wanted = cursor_u8(body);
    terminal->background = cursor_u8(body);
    terminal->passed = cursor_u8(body);
    terminal->rows = cursor_u16(body);
    terminal->columns = cursor_u16(body);
    terminal->has_modes = cursor_u8(body);
    for (size_t i = 0; i < COUNT_OF(terminal->modes); i++)
        terminal->modes[i] = cursor_u32(body);
    for (size_t i = 0; i < COUNT_OF(terminal->control); i++)
        terminal->control[i] = cursor_u8(body);
}

static void extras_put(struct buffer *body, const struct command *command)
{
    buffer_put_u8(body, command->to_terminal);
    buffer_put_u8(body, command->has_umask);
    buffer_put_u16(body, command->umask);
    buffer_put_u8(body, command->has_presentation);
    buffer_put_strings(body, &command->presentation);
    buffer_put_u8(body, command->kept_count);
    for (const struct kept_descriptor *kept = command->kept; kept < command->kept + command->kept_count; kept++) {
        buffer_put_u16(body, kept->number);
        buffer_put_u8(body, kept->kind);
        buffer_put_u8(body, kept->access);
        buffer_put_u8(body, kept->to_terminal);
    }
}

static void extras_get(struct cursor *body, struct command *command)
{
    command->to_terminal = cursor_u8(body);
    command->has_umask = cursor_u8(body);
    command->umask = cursor_u16(body);
    command->has_presentation = cursor_u8(body);
    cursor_strings(body, &command->presentation);
    for (size_t i = 0; i < command->presentation.count; i++)
        body->failed |= !strchr(command->presentation.items[i], '=');
    uint8_t count = cursor_u8(body);
    body->failed |= count > KEPT_MAX_COUNT;
    while (!body->failed && command->kept_count < count) {
        struct kept_descriptor *kept = &command->kept[command->kept_count++];
        kept->fd = -1;
        kept->number = cursor_u16(body);
        kept->kind = cursor_u8(body);
        kept->access = cursor_u8(body);
        kept->to_terminal = cursor_u8(body);
        body->failed |= kept->number <= CORDON_STDERR || kept->number > KEPT_MAX_NUMBER || kept->kind == STREAM_NULL ||
                        kept->kind > STREAM_SAME_AS_STDERR || kept->access > KEPT_SOCKET ||
                        (kept->kind == STREAM_TERMINAL && !command->terminal.wanted);
    }
}

void command_put(struct buffer *body, const struct command *command)
{
    buffer_put_strings(body, &command->argv);
    buffer_put_strings(body, &command->env);
    buffer_put_string(body, command->cwd);
    buffer_put_string(body, command->label);
    buffer_add(body, command->streams, sizeof(command->streams));
    terminal_put(body, &command->terminal);
    buffer_put_u64(body, command->timeout_ms);
    buffer_put_u8(body, command->captured);
    buffer_put_u64(body, command->ignored_signals);
    buffer_put_u8(body, command->job_control);
    buffer_put_u8(body, command->detach);
    buffer_put_u8(body, command->receipt);
    buffer_put_u8(body, command->keep_stdin);
    buffer_put_u8(body, command->await_reader);
    buffer_put_string(body, command->service);
    extras_put(body, command);
    buffer_put_u8(body, command->tell_denials);
    buffer_put_string(body, command->user);
}

static char *optional_string(struct cursor *body)
{
    const char *text = cursor_string(body);
    char *copy = text[0] ? strdup(text) : NULL;
    body->failed |= text[0] && !copy;
    return copy;
}

static bool streams_make_sense(const struct command *command)
{
    for (int i = 0; i < 3; i++) {
        uint8_t kind = command->streams[i];
        if (kind > STREAM_SAME_AS_STDOUT || (kind == STREAM_SAME_AS_STDOUT && i != CORDON_STDERR) ||
            (kind == STREAM_TERMINAL && !command->terminal.wanted))
            return false;
    }
    return true;
}

int command_get(struct cursor *body, struct command *command, cordon_error *error)
{
    *command = (struct command){ 0 };
    cursor_strings(body, &command->argv);
    cursor_strings(body, &command->env);
    command->cwd = optional_string(body);
    command->label = optional_string(body);
    for (size_t i = 0; i < COUNT_OF(command->streams); i++)
        command->streams[i] = cursor_u8(body);
    terminal_get(body, &command->terminal);
    command->timeout_ms = cursor_u64(body);
    command->captured = cursor_u8(body);
    command->ignored_signals = cursor_u64(body);
    command->job_control = cursor_u8(body);
    command->detach = cursor_u8(body);
    command->receipt = cursor_u8(body);
    command->keep_stdin = cursor_u8(body);
    command->await_reader = cursor_u8(body);
    command->service = body->left ? optional_string(body) : NULL;
    if (body->left)
        extras_get(body, command);
    command->tell_denials = body->left && cursor_u8(body);
    command->user = body->left ? optional_string(body) : NULL;
    if (body->failed || command->argv.count == 0 || !streams_make_sense(command))
        return fail(error, CORDON_ERROR_PROTOCOL, "a command is malformed");
    return 0;
}

void command_free(struct command *command)
{
    strings_free(&command->argv);
    strings_free(&command->env);
    free(command->cwd);
    free(command->label);
    free(command->service);
    free(command->user);
    strings_free(&command->presentation);
    for (size_t i = 0; i < command->kept_count; i++)
        close_fd(&command->kept[i].fd);
    *command = (struct command){ 0 };
}

void ending_put(struct buffer *body, const struct ending *ending)
{
    buffer_put_u32(body, ending->wait_status);
    buffer_put_u32(body, error_code_from_errno((int)ending->start_errno));
    buffer_put_string(body, ending->start_step);
    buffer_put_u64(body, ending->cpu_us);
    buffer_put_u8(body, ending->alone);
}

void ending_get(struct cursor *body, struct ending *ending)
{
    ending->wait_status = cursor_u32(body);
    ending->start_errno = (uint32_t)error_code_to_errno(cursor_u32(body));
    ending->start_step = cursor_string(body);
    ending->cpu_us = cursor_u64(body);
    ending->alone = cursor_u8(body);
}
