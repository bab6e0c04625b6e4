#include "sandbox/job/job_messages.h"

#include "base/scope.h"
#include "base/text.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/job/job_end.h"
#include "sandbox/job/job_limits.h"
#include "sandbox/job/stream_setup.h"

#include <signal.h>
#include <string.h>

static void release_slot(struct job *job)
{
    /* A slot keeps its controlling terminal, and one that failed to set a command up may be outside the limits. */
    job->slot->spent = job->command.terminal.wanted || job->ending.start_errno || job->stopped_by_keeper;
    struct slot_entry *slot = job_end_leave_slot(job);
    slot->job = job; /* so that it does not count as the idle one yet */
    slot_table_release(job->keeper, slot);
}

static void on_ended(struct job *job, struct cursor *body)
{
    ending_get(body, &job->ending);
    const char *step = job->ending.start_step;
    const char *cause = strerror((int)job->ending.start_errno);
    const char *name = job->command.argv.items[0];
    job->ending.start_step = step[0] ? "set-up" : ""; /* the guest's text is freed with the message */
    job->end_was_reported = true;
    job->slot->has_processes = !job->ending.alone;
    if (job->ending.wait_status == SIGKILL && job_limits_is_overdue(job))
        job_note_reason(job, OUTCOME_TIMEOUT); /* the guest killed it, while the keeper was suspended */
    enum outcome spent;
    if (budget_watcher_has_killed(&job->budget_watcher, &spent))
        job_note_reason(job, spent);
    if (job->ending.start_errno == ENOENT && job->command.user && text_equal(step, START_STEP_FIND_USER))
        text_print(job->failure, sizeof(job->failure), "the sandbox has no user '%.64s'", job->command.user);
    else if (job->ending.start_errno && step[0])
        text_print(job->failure, sizeof(job->failure), "cannot %s for '%s': %s", step, name, cause);
    else if (job->ending.start_errno == ENOENT && !strchr(name, '/'))
        text_print(job->failure, sizeof(job->failure), "'%s': command not found in the sandbox", name);
    else if (job->ending.start_errno)
        text_print(job->failure, sizeof(job->failure), "cannot run '%s': %s", name, cause);
    job_end(job);
    if (job->ending.alone)
        release_slot(job);
    else if (job->keeper->plan->one_shot && !job->escalation.link) /* the result waits for COMMAND_DRAINED */
        timer_start(job->keeper->loop, &job->escalation, SLOT_GRACE_MS);
}

static bool missed_last_command(const struct slot_entry *slot, struct cursor *body)
{
    (void)cursor_u32(body); /* the wait status of the slot's own process */
    return cursor_u32(body) != slot->commands_sent;
}

static void on_slot_gone(struct keeper *keeper, struct slot_entry *slot, struct cursor *body)
{
    struct job *job = slot->job;
    if (job && job->phase == PHASE_RUNNING && missed_last_command(slot, body)) {
        job->ending = (struct ending){ .start_errno = ESRCH, .start_step = "set-up" };
        text_print(job->failure, sizeof(job->failure),
                   "the command did not run, because the process that was to start it had ended: try again");
        job_end(job);
    } else if (job && job->phase == PHASE_RUNNING) {
        job->ending.wait_status = SIGKILL;
        job->end_was_reported = slot->group != NULL; /* which is about to be killed */
        if (!slot->group)
            text_print(job->failure, sizeof(job->failure),
                       "the exec's subreaper was killed from inside: its processes may live until the sandbox ends");
        job_end(job);
    }
    if (job) {
        protection_audit_begin_for_good(keeper, NULL); /* nobody will say when its processes have ended */
        job_end_leave_slot(job);
    }
    slot_table_remove(keeper, slot);
}

static void on_started(struct job *job, struct message *message)
{
    uint32_t pid = cursor_u32(&message->body);
    if (job->pid || !pid)
        return;
    job->pid = pid;
    bool awaited = job->command.terminal.wanted && !job->command.terminal.passed;
    if (awaited && message->fd_count && (job->keeper->tunnel || isatty(message->fds[0])))
        stream_setup_attach_terminal(&job->streams, message_take_fd(message, 0));
    if (job->listener && job->listener->started)
        job->listener->started(job->owner, pid);
}

static void on_stopped(struct job *job, uint32_t number)
{
    bool stops = number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    if (stops && job->listener && job->listener->stopped)
        job->listener->stopped(job->owner, (int)number);
}

int job_messages_handle(struct keeper *keeper, struct message *message, cordon_error *error)
{
    struct slot_entry *slot = slot_table_find(keeper, message->id);
    struct job *job = slot ? slot->job : NULL;
    bool running = job && job->phase == PHASE_RUNNING;
    if (message->type == COMMAND_SLOT_GONE && slot && !keeper->plan->one_shot)
        on_slot_gone(keeper, slot, &message->body);
    else if (message->type == COMMAND_STARTED && running)
        on_started(job, message);
    else if (message->type == COMMAND_STOPPED && running)
        on_stopped(job, cursor_u32(&message->body));
    else if (message->type == COMMAND_ENDED && running)
        on_ended(job, &message->body);
    else if (message->type == COMMAND_DRAINED && job && !running)
        release_slot(job);
    else
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox sent a message of type %u out of turn",
                    message->type);
    return 0;
}
