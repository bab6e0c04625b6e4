#include "sandbox/supervisor/exec_requests.h"

#include "base/units.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/detached.h"
#include "sandbox/supervisor/input_feed.h"

#include <inttypes.h>
#include <signal.h>

static int kill_tree(struct connection *connection, struct exec *exec)
{
    if (!exec || !exec->job) {
        connection_done(connection, NULL);
        return 0;
    }
    connection->dying = exec;
    job_kill(exec->job, OUTCOME_KILLED);
    return 0;
}

static int signal_or_resize(struct connection *connection, struct exec *exec, struct message *message,
                            cordon_error *error)
{
    if (message->type == SANDBOX_SIGNAL) {
        uint32_t number = cursor_u32(&message->body);
        if (number == 0 || number >= NSIG)
            return fail(error, CORDON_ERROR_INVALID, "there is no signal %d", (int)number);
        job_signal(exec->job, (int)number, true);
    } else {
        uint16_t rows = cursor_u16(&message->body);
        if (!job_command(exec->job)->terminal.wanted)
            return fail(error, CORDON_ERROR_INVALID, "exec %" PRIu64 " has no terminal", exec->number);
        job_resize(exec->job, rows, cursor_u16(&message->body));
    }
    connection_done(connection, NULL);
    return 0;
}

/* `exec` is NULL for one that has ended and been forgotten. */
static int serve(struct connection *connection, struct exec *exec, const char *id, struct message *message,
                 cordon_error *error)
{
    if (message->type == SANDBOX_KILL)
        return kill_tree(connection, exec);
    if (message->type == SANDBOX_LOGS && (!exec || !exec->detached))
        return fail(error, CORDON_ERROR_NOT_FOUND,
                    "exec %s has no logs: they are kept for detached execs, and of those that ended for the last %d",
                    id, MAX_FINISHED_EXECS);
    if (message->type == SANDBOX_LOGS) {
        detached_add_reader(connection, exec, cursor_u32(&message->body));
        return 0;
    }
    if (!exec || exec->result || !exec->job)
        return fail(error, CORDON_ERROR_NOT_FOUND, "exec %s has ended", id);
    deadline_note_use(connection->supervisor);
    if (message->type == SANDBOX_INPUT)
        return input_feed_start(connection, exec, &message->body, error);
    return message->type == SANDBOX_CLOSE_INPUT ? input_feed_close(connection, exec, error)
                                                : signal_or_resize(connection, exec, message, error);
}

int exec_requests_serve(struct connection *connection, struct message *message, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    uint64_t number = 0;
    if (message->type < SANDBOX_KILL || message->type > SANDBOX_LOGS)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "sandbox %s was made by an older Cordon, which cannot do that",
                    supervisor->record.id);
    if (!supervisor->keeper || (supervisor->record.state == STATE_PAUSED && message->type != SANDBOX_LOGS))
        return supervisor_check_running(supervisor, error);
    const char *id = cursor_string(&message->body);
    if (parse_count(id, &number, NULL) < 0 || number == 0 || number > supervisor->keeper->last_job_number)
        return fail(error, CORDON_ERROR_NOT_FOUND, "sandbox %s has no exec '%.40s'", supervisor->record.id, id);
    return serve(connection, exec_table_find(supervisor, number), id, message, error);
}
