#include "sandbox/supervisor/keeper_events.h"

#include "sandbox/job/job_limits.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/deferral.h"
#include "sandbox/supervisor/detached.h"
#include "sandbox/supervisor/output_reader.h"
#include "sandbox/supervisor/record_updates.h"
#include "sandbox/supervisor/restart.h"
#include "sandbox/supervisor/samples.h"

static void remove_oldest(struct supervisor *supervisor, const struct exec *spared)
{
    size_t finished = 0;
    for (const struct exec *exec = supervisor->execs; exec; exec = exec->next)
        finished += !exec->job;
    for (struct exec *exec = supervisor->execs, *next; exec && finished > MAX_FINISHED_EXECS; exec = next) {
        next = exec->next;
        if (!exec->job && exec != spared && !exec->detached->awaits_reader && !output_reader_any(exec)) {
            detached_free(exec->detached);
            exec_table_remove(exec);
            finished--;
        }
    }
}

static void on_lost(void *owner, const cordon_error *cause)
{
    supervisor_end(owner, STATE_FAILED, ACTOR_AUTOMATION, cause->message);
}

static void on_started(void *owner, struct job *job)
{
    struct supervisor *supervisor = owner;
    exec_table_add(supervisor, job);
    if (supervisor->record.state == STATE_READY && !supervisor->ending)
        record_update_active(supervisor);
}

static void on_finished(void *owner, struct job *job, json_t *result)
{
    struct exec *exec = exec_table_find(owner, job_number(job));
    if (exec && !exec->detached)
        exec->result = json_incref(result);
    deadline_note_use(owner);
}

static void on_gone(void *owner, struct job *job)
{
    struct supervisor *supervisor = owner;
    struct exec *exec = exec_table_find(supervisor, job_number(job));
    if (!exec)
        return;
    for (struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection->dying == exec) {
            connection->dying = NULL;
            connection_done(connection, NULL);
        }
    bool was_restarted = exec->number <= supervisor->last_restarted_exec;
    if (exec->detached) {
        exec_table_drop_job(exec);
        detached_close(exec);
        remove_oldest(supervisor, exec);
    } else {
        exec_table_remove(exec);
    }
    if (was_restarted)
        restart_answer_if_done(supervisor);
}

static void on_measured(void *owner, struct cursor *body)
{
    samples_add(owner, body);
}

static void on_thawed(void *owner)
{
    struct supervisor *supervisor = owner;
    for (struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (exec->job)
            job_limits_follow_thaw(exec->job);
    deferral_replay_all(supervisor);
}

static void on_closed(void *owner, const struct plan *plan)
{
    struct supervisor *supervisor = owner;
    while (supervisor->notices_sent < plan->notices.count)
        supervisor_warn(supervisor, "%s", plan->notices.items[supervisor->notices_sent++]);
}

const struct keeper_listener keeper_events = {
    .lost = on_lost,
    .job_started = on_started,
    .job_finished = on_finished,
    .job_gone = on_gone,
    .thawed = on_thawed,
    .measured = on_measured,
    .closed = on_closed,
};
