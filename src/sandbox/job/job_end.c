#include "sandbox/job/job_end.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/result.h"
#include "network/gate.h"
#include "os/clock.h"
#include "sandbox/core/fallback_limits.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/core/release.h"
#include "sandbox/core/resource_limits.h"
#include "sandbox/core/staging.h"
#include "sandbox/guard/service.h"
#include "sandbox/job/denial_lines.h"
#include "sandbox/job/failure_clues.h"
#include "sandbox/job/job.h"
#include "sandbox/job/job_denials.h"
#include "sandbox/job/job_result.h"
#include "sandbox/unsaved/unsaved_files.h"

#include <sys/wait.h>

enum { LAST_OUTPUT_MS = 1000 }; /* for the last output of a detached command's processes to reach its log */

void job_end_free(struct job *job)
{
    struct job **link = &job->keeper->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    timer_stop(&job->deadline);
    timer_stop(&job->meter);
    timer_stop(&job->escalation);
    timer_stop(&job->step);
    denial_lines_stop(job);
    streams_free(&job->streams);
    observer_close(job->observer);
    budget_watcher_stop(&job->budget_watcher);
    guard_service_end_step(job->guard_step);
    command_free(&job->command);
    denials_free(&job->denials);
    buffer_free(&job->error_tail);
    free(job);
}

/* A run whose work is lost has failed, whatever its command said. */
static void fetch_changes(struct job *job)
{
    cordon_error error;
    if (staging_fetch_changes(job->keeper, &job->denials, &error) >= 0)
        return;
    if (job->failure[0] || job->stopped_by_keeper || !job->end_was_reported) {
        strings_add(&job->keeper->plan->notices, error.message);
        return;
    }
    text_print(job->failure, sizeof(job->failure), "%s", error.message);
    job_note_reason(job, OUTCOME_FAILED);
}

static bool has_processes(const struct keeper *keeper)
{
    for (const struct job *job = keeper->jobs; job; job = job->next)
        if (job->slot)
            return true;
    return keeper->lost;
}

/* By itself, and not because it was told to end. */
static bool has_failed(const struct job *job)
{
    int status = (int)job->ending.wait_status;
    bool was_interrupted = WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGPIPE);
    return (status || job->ending.start_errno) && !job->stopped_by_keeper && !job->asked_to_end && !was_interrupted;
}

/* The keeper's own copy of the result, which others may ask for, stays without the hidden paths. */
static void tell_owner(const struct job *job, json_t *result, json_t *hidden_paths)
{
    AUTO_JSON json_t *copy = hidden_paths ? json_copy(result) : NULL;
    json_object_set(copy, RESULT_HIDDEN_PATHS, hidden_paths);
    job->listener->finished(job->owner, copy ? copy : result);
}

static void finish(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    gate_catch_up(keeper->gate);
    job_denials_add_unanswered(job);
    /* Output that is given up must not pass for the whole of a command that exited. */
    if (job->asked_to_end && job->streams.flushing && !WIFSIGNALED(job->ending.wait_status))
        job_note_reason(job, OUTCOME_KILLED);
    AUTO_JSON json_t *hidden_paths = has_failed(job) ? failure_clues_examine(job) : NULL;
    if (has_failed(job))
        job_denials_note_failure(job);
    job->phase = PHASE_FINISHED;
    /* The guest can die while the result is made, unless it may still have bytes for the gate. */
    if (keeper->plan->one_shot && !job->slot && !keeper->gate)
        release_early(job->keeper);
    if (keeper->plan->one_shot)
        fetch_changes(job);
    protection_audit_run(job->keeper, &job->denials, !has_processes(keeper));
    AUTO_JSON json_t *result = job_result_make(job);
    guard_service_report(job->guard_step, result);
    job_denials_announce(job, result);
    streams_leave(&job->streams, job->slot != NULL);
    if (keeper->listener && keeper->listener->job_finished)
        keeper->listener->job_finished(keeper->owner, job, result);
    if (job->listener)
        tell_owner(job, result, hidden_paths);
}

static void remove_job(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    if (keeper->listener && keeper->listener->job_gone)
        keeper->listener->job_gone(keeper->owner, job);
    job_end_free(job);
}

static void schedule_step(void *owner)
{
    struct job *job = owner;
    timer_start(job->keeper->loop, &job->step, 0);
}

/* Tells the listener of the end, and frees. It runs straight from the loop, so no caller holds a freed job. */
static void on_step(void *owner)
{
    struct job *job = owner;
    if (job->keeper->plan->one_shot && job->phase == PHASE_FLUSHING &&
        unsaved_files_fetch(job->keeper, schedule_step, job))
        return; /* the result is to name what was left in the private home */
    if (job->phase == PHASE_FLUSHING)
        finish(job);
    if (job->phase == PHASE_FINISHED && !job->slot && !job->listener)
        remove_job(job);
}

void job_end_init(struct job *job)
{
    job->step = (struct timer){ .due = on_step, .owner = job };
    job->streams.flushed = schedule_step;
}

void job_end(struct job *job)
{
    job->phase = PHASE_FLUSHING;
    job->ended_us = clock_now_us();
    job->usage = resource_limits_slot_usage(job->keeper, job->slot);
    job->slot->idle_usage = job->usage;
    job->slot->has_idle_usage = job->slot->group && job->ending.alone;
    /* The kernel keeps no count of refused writes, so a failure beside a full folder is taken for one. */
    job->disk_was_full = job->ending.wait_status != 0 && fallback_limits_disk_is_full(job->keeper);
    timer_stop(&job->deadline);
    if (job->stopped_by_keeper || !job->listener || (job->asked_to_end && WIFSIGNALED(job->ending.wait_status)))
        timer_start(job->keeper->loop, &job->step, job->listener ? READER_GRACE_MS : 0);
    streams_flush(&job->streams);
}

struct slot_entry *job_end_leave_slot(struct job *job)
{
    timer_stop(&job->meter);
    timer_stop(&job->escalation);
    if (job->phase == PHASE_FINISHED) {
        timer_start(job->keeper->loop, &job->step, LAST_OUTPUT_MS);
        streams_flush(&job->streams);
    }
    guard_service_finish_step(job->guard_step);
    job->slot->job = NULL;
    return take_pointer(&job->slot);
}

static void abandon(struct job *job, enum outcome reason, const char *cause)
{
    if (job->phase == PHASE_RUNNING) {
        if (!job->stopped_by_keeper && cause)
            text_print(job->failure, sizeof(job->failure), "the sandbox was lost: %s", cause);
        job_note_reason(job, reason);
        job_end(job);
    }
    if (job->slot)
        job_end_leave_slot(job);
}

void job_end_abandon_all(struct keeper *keeper, enum outcome reason, const char *cause)
{
    for (struct job *job = keeper->jobs; job; job = job->next)
        abandon(job, reason, cause);
}

void job_end_all_now(struct keeper *keeper)
{
    job_end_abandon_all(keeper, OUTCOME_KILLED, NULL);
    keeper->lost = true;
    while (keeper->jobs) {
        struct job *job = keeper->jobs;
        if (job->phase == PHASE_FLUSHING)
            finish(job);
        remove_job(job);
    }
}
