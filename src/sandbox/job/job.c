#include "sandbox/job/job.h"

#include "base/scope.h"
#include "base/text.h"
#include "protocol/tunnel.h"
#include "sandbox/job/job_state.h"

#include <signal.h>

void job_close_fds(int fds[JOB_FD_COUNT])
{
    for (size_t i = 0; i < JOB_FD_COUNT; i++)
        close_fd(&fds[i]);
}

uint64_t job_number(const struct job *job)
{
    return job->number;
}

const struct command *job_command(const struct job *job)
{
    return &job->command;
}

uint32_t job_pid(const struct job *job)
{
    return job->pid;
}

static void post(struct job *job, uint16_t type, struct buffer *body)
{
    if (job->slot && job->keeper->channel)
        channel_post(job->keeper->channel, type, job->slot->id, body);
    if (body)
        buffer_free(body);
}

void job_signal(struct job *job, int signal_number, bool whole_group)
{
    struct buffer body = { 0 };
    buffer_put_u32(&body, (uint32_t)signal_number);
    buffer_put_u8(&body, whole_group);
    post(job, COMMAND_SIGNAL, &body);
    if (signal_number != SIGTERM && signal_number != SIGHUP)
        return;
    job->asked_to_end = true;
    if (job->phase == PHASE_FLUSHING && !job->step.link)
        timer_start(job->keeper->loop, &job->step, READER_GRACE_MS);
}

void job_resize(struct job *job, uint16_t rows, uint16_t columns)
{
    struct buffer body = { 0 };
    buffer_put_u16(&body, rows);
    buffer_put_u16(&body, columns);
    post(job, COMMAND_RESIZE, &body);
}

void job_resume(struct job *job, bool foreground)
{
    struct buffer body = { 0 };
    buffer_put_u8(&body, foreground);
    post(job, COMMAND_RESUME, &body);
}

void job_kill(struct job *job, enum outcome reason)
{
    struct loop *loop = job->keeper->loop;
    if (job->phase == PHASE_RUNNING || reason == OUTCOME_OUTPUT_LIMIT)
        job_note_reason(job, reason);
    if (job->phase == PHASE_FLUSHING && !job->step.link)
        timer_start(loop, &job->step, READER_GRACE_MS);
    if (!job->slot || job->escalation.link)
        return;
    post(job, COMMAND_KILL, NULL);
    if (job->keeper->tunnel) /* there, the report of the end waits behind output that nobody may be reading */
        tunnel_set_drain_timeout(job->keeper->tunnel, RANGE_COMMAND, job->slot->id, READER_GRACE_MS);
    timer_start(loop, &job->escalation, SLOT_GRACE_MS);
}

void job_fail(struct job *job, const char *cause)
{
    text_print(job->failure, sizeof(job->failure), "%s", cause);
    job_kill(job, OUTCOME_FAILED);
}

void job_release(struct job *job)
{
    job->listener = NULL;
    if (job->phase == PHASE_RUNNING)
        job_kill(job, OUTCOME_KILLED);
    else
        timer_start(job->keeper->loop, &job->step, 0);
}

void job_drop_streams(struct job *job)
{
    if (job->slot && job->keeper->tunnel)
        tunnel_drop_output(job->keeper->tunnel, RANGE_COMMAND, job->slot->id);
}
