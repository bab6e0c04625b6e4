#include "sandbox/supervisor/execs.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { STOP_PATIENCE_MS = 2000 };

static struct exec **link_of(struct resident *resident, uint64_t number)
{
    struct exec **link = &resident->execs;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    return link;
}

static struct exec *find(struct resident *resident, uint64_t number)
{
    struct exec *exec = *link_of(resident, number);
    return exec && exec->number == number ? exec : NULL;
}

struct exec *exec_start(struct resident *resident, struct command *command, int fds[JOB_FD_COUNT],
                        const struct job_listener *listener, void *owner, cordon_error *error)
{
    struct job *job = job_start(resident->keeper, command, fds, listener, owner, error);
    struct exec *exec = job ? find(resident, job_number(job)) : NULL;
    for (size_t i = 0; i < JOB_FD_COUNT; i++)
        fds[i] = -1;
    if (job && !exec) {
        job_release(job);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    }
    return exec;
}

static void forget(struct exec *exec)
{
    *link_of(exec->resident, exec->number) = exec->next;
    detached_free(exec->detached);
    json_decref(exec->description);
    json_decref(exec->result);
    free(exec);
}

static void forget_oldest(struct resident *resident, const struct exec *spared)
{
    size_t finished = 0;
    for (const struct exec *exec = resident->execs; exec; exec = exec->next)
        finished += !exec->job;
    for (struct exec *exec = resident->execs, *next; exec && finished > MAX_FINISHED_EXECS; exec = next) {
        next = exec->next;
        if (!exec->job && exec != spared && !exec->detached->awaits_reader && !readers_exist(exec)) {
            forget(exec);
            finished--;
        }
    }
}

size_t execs_running(const struct resident *resident)
{
    size_t count = 0;
    for (const struct exec *exec = resident->execs; exec; exec = exec->next)
        count += !exec->result;
    return count;
}

static json_t *variables_json(const struct strings *env)
{
    json_t *variables = json_object();
    for (size_t i = 0; i < env->count; i++) {
        size_t length = strcspn(env->items[i], "=");
        if (env->items[i][length])
            json_object_setn_new(variables, env->items[i], length, json_text(env->items[i] + length + 1));
    }
    return variables;
}

static json_t *describe_job(const struct job *job)
{
    const struct command *command = job_command(job);
    return json_pack("{sI so so so sb so}", "pid", (json_int_t)job_pid(job), "argv", json_texts(&command->argv), "cwd",
                     json_text(command->cwd), "label", json_text(command->label), "terminal", command->terminal.wanted,
                     "env", variables_json(&command->env));
}

static json_t *exec_json(const struct exec *exec, unsigned flags)
{
    AUTO_JSON json_t *description = exec->job ? describe_job(exec->job) : json_incref(exec->description);
    AUTO_JSON json_t *report = json_report();
    const char *ended_state = exec->job ? "lingering" : "finished";
    int status = json_object_update_new(report, json_pack("{so ss sb so}", "id", json_sprintf("%" PRIu64, exec->number),
                                                          "state", exec->result ? ended_state : "running", "detached",
                                                          exec->detached != NULL, "started_at",
                                                          json_timestamp(exec->started_at_ms)));
    status |= json_object_update(report, description);
    status |= json_object_set(report, "result", exec->result ? exec->result : json_null());
    if (!(flags & CORDON_PS_ENV))
        json_object_del(report, "env");
    return status == 0 ? take_pointer(&report) : NULL;
}

json_t *execs_json(const struct resident *resident, unsigned flags)
{
    AUTO_JSON json_t *reports = json_array();
    for (const struct exec *exec = resident->execs; exec; exec = exec->next)
        if (json_array_append_new(reports, exec_json(exec, flags)) < 0)
            return NULL;
    return take_pointer(&reports);
}

static void on_lost(void *owner, const cordon_error *cause)
{
    resident_end(owner, STATE_FAILED, ACTOR_AUTOMATION, cause->message);
}

static void on_started(void *owner, struct job *job)
{
    struct resident *resident = owner;
    struct exec *exec = malloc(sizeof(*exec));
    if (!exec)
        return;
    *exec =
        (struct exec){ .resident = resident, .number = job_number(job), .started_at_ms = clock_wall_ms(), .job = job };
    *link_of(resident, exec->number) = exec;
    if (resident->record.state == STATE_READY && !resident->ending)
        ledger_active(resident);
}

static void on_finished(void *owner, struct job *job, json_t *result)
{
    struct exec *exec = find(owner, job_number(job));
    if (exec && !exec->detached)
        exec->result = json_incref(result);
    deadline_note_use(owner);
}

static void on_gone(void *owner, struct job *job)
{
    struct resident *resident = owner;
    struct exec *exec = find(resident, job_number(job));
    if (!exec)
        return;
    for (struct connection *connection = resident->connections; connection; connection = connection->next)
        if (connection->dying == exec) {
            connection->dying = NULL;
            connection_done(connection, NULL);
        }
    if (!exec->detached) {
        forget(exec);
        return;
    }
    exec->description = describe_job(job);
    exec->job = NULL;
    detached_close(exec);
    forget_oldest(resident, exec);
}

static void on_closed(void *owner, const struct plan *plan)
{
    struct resident *resident = owner;
    while (resident->notices_told < plan->notices.count)
        resident_warn(resident, "%s", plan->notices.items[resident->notices_told++]);
}

const struct keeper_observer execs_observer = {
    .lost = on_lost,
    .job_started = on_started,
    .job_finished = on_finished,
    .job_gone = on_gone,
    .closed = on_closed,
};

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

static int steer(struct connection *connection, struct exec *exec, struct message *message, cordon_error *error)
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
        reader_start(connection, exec, cursor_u32(&message->body));
        return 0;
    }
    if (!exec || exec->result || !exec->job)
        return fail(error, CORDON_ERROR_NOT_FOUND, "exec %s has ended", id);
    deadline_note_use(connection->resident);
    if (message->type == SANDBOX_INPUT)
        return feed_start(connection, exec, &message->body, error);
    return message->type == SANDBOX_CLOSE_INPUT ? feed_close(connection, exec, error)
                                                : steer(connection, exec, message, error);
}

int execs_serve(struct connection *connection, struct message *message, cordon_error *error)
{
    struct resident *resident = connection->resident;
    uint64_t number = 0;
    if (message->type < SANDBOX_KILL || message->type > SANDBOX_LOGS)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "sandbox %s was made by an older Cordon, which cannot do that",
                    resident->record.id);
    if (!resident->keeper)
        return resident_check_open(resident, error);
    const char *id = cursor_string(&message->body);
    if (parse_count(id, &number, NULL) < 0 || number == 0 || number > resident->keeper->last_job_number)
        return fail(error, CORDON_ERROR_NOT_FOUND, "sandbox %s has no exec '%.40s'", resident->record.id, id);
    return serve(connection, find(resident, number), id, message, error);
}

static bool only_the_profiles_are_left(const struct resident *resident)
{
    for (const struct exec *exec = resident->execs; exec; exec = exec->next)
        if (exec->job && !exec->from_profile)
            return false;
    return true;
}

void execs_stop(struct resident *resident)
{
    for (struct exec *exec = resident->execs; exec; exec = exec->next)
        if (exec->job && !exec->from_profile)
            job_kill(exec->job, OUTCOME_KILLED);
    resident_await(resident, only_the_profiles_are_left, STOP_PATIENCE_MS);
}
