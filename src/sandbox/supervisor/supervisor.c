#include "sandbox/supervisor/supervisor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void supervisor_end(struct supervisor *supervisor, enum sandbox_state state, const char *actor, const char *cause)
{
    if (!supervisor->ending)
        supervisor->termination = (struct termination){ state, actor, record_keep_text(&supervisor->record, cause) };
    supervisor->ending = true;
}

void supervisor_notify(struct supervisor *supervisor, const char *text)
{
    for (struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection == supervisor->creator || connection->purpose == PURPOSE_DESTROY)
            connection_send_text(connection, SANDBOX_NOTICE, text);
}

void supervisor_answer_all(struct supervisor *supervisor, enum connection_purpose purpose, const cordon_error *failure)
{
    for (struct connection *connection = supervisor->connections; connection; connection = connection->next) {
        if (connection->purpose != purpose)
            continue;
        connection->purpose = PURPOSE_ANY;
        if (failure)
            connection_fail(connection, failure);
        else
            connection_done(connection, NULL);
    }
}

void supervisor_warn(struct supervisor *supervisor, const char *format, ...)
{
    char text[sizeof(((cordon_error *)NULL)->message)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    strings_add(&supervisor->warnings, text);
    supervisor_notify(supervisor, text);
}

int supervisor_check_reachable(const struct supervisor *supervisor, cordon_error *error)
{
    if (!supervisor->keeper || !reachability_is_lost(supervisor->keeper->instance.reachability))
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE,
                "sandbox %s is out of reach, and may still be running: Cordon keeps trying to reach it",
                supervisor->record.id);
}

int supervisor_check_open(const struct supervisor *supervisor, cordon_error *error)
{
    const struct termination *termination = &supervisor->termination;
    if (supervisor->ending) {
        struct record ending = { .state = termination->state,
                                 .end_reason = state_names[termination->state],
                                 .cause = termination->cause };
        memcpy(ending.id, supervisor->record.id, sizeof(ending.id));
        return record_fail_gone(&ending, error);
    }
    if (!record_reachable(&supervisor->record))
        return fail(error, CORDON_ERROR_CONFLICT, "sandbox %s is not ready yet", supervisor->record.id);
    return supervisor_check_reachable(supervisor, error);
}

int supervisor_check_running(const struct supervisor *supervisor, cordon_error *error)
{
    const char *id = supervisor->record.id;
    int status = supervisor_check_open(supervisor, error);
    if (status < 0 || supervisor->record.state != STATE_PAUSED)
        return status;
    error_set(error, CORDON_ERROR_CONFLICT, "sandbox %s is paused: `cordon resume %s` lets it go on", id, id);
    if (error)
        error->system_errno = SANDBOX_PAUSED_ERRNO;
    return -CORDON_ERROR_CONFLICT;
}

bool supervisor_await(struct supervisor *supervisor, bool (*condition)(const struct supervisor *), uint64_t timeout_ms)
{
    bool late = false;
    struct timer timeout = { .due = loop_set_flag, .owner = &late };
    timer_start(&supervisor->loop, &timeout, timeout_ms);
    while (!late && !condition(supervisor))
        late |= loop_turn(&supervisor->loop, NULL) < 0;
    timer_stop(&timeout);
    return condition(supervisor);
}
