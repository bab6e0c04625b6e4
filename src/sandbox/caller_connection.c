#include "sandbox/caller_connection.h"

#include "base/scope.h"
#include "sandbox/job/denial_lines.h"

#include <string.h>

void caller_send_result(struct caller *caller, json_t *result)
{
    cordon_error error;
    AUTO_FREE char *text = json_finish(json_incref(result), &error);
    if (!text) {
        channel_post_error(caller->channel, CALLER_FAILED, caller->request_id, &error);
        return;
    }
    struct message message = { .type = CALLER_FINISHED,
                               .id = caller->request_id,
                               .flags = MESSAGE_AFTER_STREAMS,
                               .body = cursor_over(text, strlen(text)) };
    channel_send(caller->channel, &message, NULL);
}

static void on_stopped(void *owner, int signal_number)
{
    struct caller *caller = owner;
    if (job_command(caller->job)->job_control && channel_backlog_bytes(caller->channel) == 0)
        channel_post_number(caller->channel, CALLER_STOPPED, caller->request_id, (uint32_t)signal_number);
}

static void on_terminal_wanted(void *owner)
{
    const struct caller *caller = owner;
    channel_post(caller->channel, CALLER_TERMINAL_WANTED, caller->request_id, NULL);
}

static void on_finished(void *owner, json_t *result)
{
    struct caller *caller = owner;
    if (caller->hold)
        caller->held = json_incref(result);
    else
        caller_send_result(caller, result);
    caller_leave(caller);
}

int caller_read_exec(struct message *message, struct command *command, int fds[JOB_FD_COUNT], cordon_error *error)
{
    int status = command_get(&message->body, command, error);
    bool wanted[JOB_FD_COUNT] = { [JOB_TERMINAL] = command->terminal.wanted };
    size_t count = wanted[JOB_TERMINAL];
    for (int i = 0; i < 3; i++)
        count += wanted[i] = command->streams[i] == STREAM_DESCRIPTOR;
    for (size_t i = 0; i < command->kept_count; i++)
        count += command->kept[i].kind == STREAM_DESCRIPTOR;
    if (status == 0 && count != message->fd_count)
        status = fail(error, CORDON_ERROR_PROTOCOL, "a command came with the wrong number of descriptors");
    size_t used = 0;
    for (size_t i = 0; i < JOB_FD_COUNT; i++)
        fds[i] = status == 0 && wanted[i] ? message_take_fd(message, used++) : -1;
    for (size_t i = 0; status == 0 && i < command->kept_count; i++)
        if (command->kept[i].kind == STREAM_DESCRIPTOR)
            command->kept[i].fd = message_take_fd(message, used++);
    return status;
}

static int start(struct caller *caller, struct message *message, cordon_error *error)
{
    static const struct job_listener listener = { .stopped = on_stopped,
                                                  .wants_terminal = on_terminal_wanted,
                                                  .finished = on_finished };
    AUTO(command_free) struct command command = { 0 };
    int fds[JOB_FD_COUNT];
    cordon_error cause;
    if (caller->job)
        return fail(error, CORDON_ERROR_PROTOCOL, "a connection carries one command at a time");
    int status = caller_read_exec(message, &command, fds, error);
    if (status < 0)
        return status;
    caller->request_id = message->id;
    caller->job = keeper_start_job(caller->keeper, &command, fds, &listener, caller, &cause);
    if (!caller->job)
        channel_post_error(caller->channel, CALLER_FAILED, message->id, &cause);
    return 0;
}

int caller_handle(struct caller *caller, struct message *message, cordon_error *error)
{
    struct cursor *body = &message->body;
    uint32_t first;
    if (message->type == CALLER_EXEC)
        return start(caller, message, error);
    if (!caller->job)
        return 0; /* it has just ended */
    switch (message->type) {
    case CALLER_SIGNAL:
        first = cursor_u32(body);
        job_signal(caller->job, (int)first, cursor_u8(body));
        return 0;
    case CALLER_KILL:
        job_kill(caller->job, OUTCOME_KILLED);
        return 0;
    case CALLER_RESIZE:
        first = cursor_u16(body);
        job_resize(caller->job, (uint16_t)first, cursor_u16(body));
        return 0;
    case CALLER_RESUME:
        job_resume(caller->job, cursor_u8(body));
        return 0;
    case CALLER_TERMINAL_FREE:
        denial_lines_clear(caller->job);
        return 0;
    default:
        return fail(error, CORDON_ERROR_PROTOCOL,
                    "the sandbox's supervisor process is too old for a request of type %u", message->type);
    }
}

void caller_leave(struct caller *caller)
{
    if (caller->job)
        job_release(take_pointer(&caller->job));
}
