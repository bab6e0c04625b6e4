#include "sandbox/supervisor/snapshot_requests.h"

#include "base/scope.h"
#include "client/sandbox.h"
#include "sandbox/core/events.h"
#include "sandbox/core/slot_table.h"
#include "sandbox/snapshot/capture.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/exec_checkpoint.h"
#include "sandbox/supervisor/exec_table.h"
#include "store/event_log.h"
#include "store/snapshot/sweep.h"

#include <string.h>

struct snapshot_request {
    struct snapshot_request *next; /* in the supervisor's queue, until it is answered */
    struct connection *connection;
    const char *actor;
    char *name;
    bool is_passing;
    uint64_t idle_mark;
    struct snapshot_capture *capture;
};

static void take_turns(void *owner);

static void leave_queue(struct snapshot_request *request)
{
    struct supervisor *supervisor = request->connection->supervisor;
    struct snapshot_request **link = &supervisor->snapshot_queue;
    while (*link && *link != request)
        link = &(*link)->next;
    if (*link)
        *link = request->next;
    supervisor->snapshot_turn.due = take_turns;
    supervisor->snapshot_turn.owner = supervisor;
    if (supervisor->snapshot_queue)
        timer_start(&supervisor->loop, &supervisor->snapshot_turn, 0);
}

void snapshot_requests_leave(struct connection *connection)
{
    AUTO_FREE struct snapshot_request *request = take_pointer(&connection->snapshot);
    if (!request)
        return;
    leave_queue(request);
    snapshot_capture_free(request->capture);
    free(request->name);
}

static void on_done(void *owner, const struct snapshot *snapshot, const cordon_error *failure)
{
    struct snapshot_request *request = owner;
    struct connection *connection = request->connection;
    if (failure) {
        connection_fail(connection, failure);
    } else {
        connection->supervisor->snapshot_idle_mark = request->idle_mark;
        if (!request->is_passing)
            events_add(connection->supervisor->keeper, EVENT_SNAPSHOT, request->actor, snapshot->id);
        events_flush(connection->supervisor->keeper);
        deadline_note_use(connection->supervisor);
        connection_report(connection, snapshot_report(snapshot));
    }
    if (!failure && request->is_passing)
        leave_queue(request);
    else
        snapshot_requests_leave(connection);
}

/* A number that changes with each command and file operation; 0 while one of them may still write. */
static uint64_t idle_mark(const struct supervisor *supervisor)
{
    const struct keeper *keeper = supervisor->keeper;
    for (const struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection->purpose == PURPOSE_FILES)
            return 0;
    if (!keeper->provider->local || exec_table_count_running(supervisor) || !slot_table_is_idle(keeper))
        return 0;
    return 1 + keeper->last_job_number + keeper->file_operation_count;
}

static bool copy_text(char **to, const char *text)
{
    return !text || (*to = strdup(text));
}

static int start(struct snapshot_request *request, cordon_error *error)
{
    struct supervisor *supervisor = request->connection->supervisor;
    const struct record *record = &supervisor->record;
    int status = supervisor_check_open(supervisor, error);
    if (status < 0)
        return status;
    AUTO_SNAPSHOT *snapshot = snapshot_new(error);
    if (!snapshot || !copy_text(&snapshot->name, request->name) || !copy_text(&snapshot->owner, record->owner) ||
        !copy_text(&snapshot->profile, record->profile) || !copy_text(&snapshot->metadata, record->metadata) ||
        !copy_text(&snapshot->directory, supervisor->directory))
        return fail_memory(error);
    snapshot->is_passing = request->is_passing;
    request->idle_mark = idle_mark(supervisor);
    const struct snapshot_capture_request wanted = {
        take_pointer(&snapshot),
        supervisor->policy,
        &supervisor->snapshot_history,
        on_done,
        request,
        exec_checkpoint_part(supervisor),
        .is_untouched = request->idle_mark && request->idle_mark == supervisor->snapshot_idle_mark
    };
    request->capture = snapshot_capture_start(supervisor->keeper, &wanted, error);
    return request->capture ? 0 : -error->code;
}

static void take_turns(void *owner)
{
    struct snapshot_request *first = ((struct supervisor *)owner)->snapshot_queue;
    cordon_error cause;
    if (first && !first->capture && start(first, &cause) < 0)
        on_done(first, NULL, &cause);
}

int snapshot_requests_serve(struct connection *connection, struct cursor *body, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    struct snapshot_request wanted = { .connection = connection };
    int status = sandbox_read_actor(cursor_string(body), &wanted.actor, error);
    const char *name = cursor_string(body);
    wanted.is_passing = cursor_u8(body);
    if (status < 0 || body->failed)
        return status;
    snapshot_requests_leave(connection);
    AUTO_FREE struct snapshot_request *request = malloc(sizeof(*request));
    if (!request || !copy_text(&wanted.name, name[0] ? name : NULL))
        return fail_memory(error);
    *request = wanted;
    struct snapshot_request **link = &supervisor->snapshot_queue;
    while (*link)
        link = &(*link)->next;
    *link = connection->snapshot = take_pointer(&request);
    take_turns(supervisor);
    return 0;
}

void snapshot_requests_close(struct supervisor *supervisor)
{
    cordon_error cause;
    error_set(&cause, CORDON_ERROR_GONE, "sandbox %s ended before its snapshot was complete", supervisor->record.id);
    while (supervisor->snapshot_queue)
        on_done(supervisor->snapshot_queue, NULL, &cause);
    timer_stop(&supervisor->snapshot_turn);
    bool kept_layers = supervisor->snapshot_history.kept;
    snapshot_history_free(&supervisor->snapshot_history);
    if (kept_layers)
        snapshots_sweep();
}
