#include "base/scope.h"
#include "base/text.h"
#include "network/gate.h"
#include "os/clock.h"
#include "plan/environment.h"
#include "protocol/tunnel.h"
#include "providers/common/image_view.h"
#include "sandbox/job_state.h"
#include "sandbox/protection_audit.h"
#include "sandbox/services.h"
#include "sandbox/staging.h"
#include "sandbox/unsaved_files.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
    GUEST_GRACE_MS = 30 * 1000, /* for the guest to confirm a kill, before the whole sandbox is given up */
    READER_GRACE_MS = 5 * 1000, /* for a reader to take the output of a command that was stopped */
    LAST_OUTPUT_MS = 1000,      /* for what a detached command left running wrote last, to reach its log */
    METER_MIN_MS = 5,
};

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

void job_note_reason(struct job *job, enum outcome reason)
{
    if (!job->stopped_by_keeper)
        job->stop_reason = reason;
    job->stopped_by_keeper = true;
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
    if (job->keeper->tunnel) /* where word of the end waits behind the output */
        tunnel_limit_patience(job->keeper->tunnel, RANGE_COMMAND, job->slot->id, READER_GRACE_MS);
    timer_start(loop, &job->escalation, SLOT_GRACE_MS);
}

void job_fail(struct job *job, const char *cause)
{
    text_print(job->failure, sizeof(job->failure), "%s", cause);
    job_kill(job, OUTCOME_FAILED);
}

void job_drop_streams(struct job *job)
{
    if (job->slot && job->keeper->tunnel)
        tunnel_drop_output(job->keeper->tunnel, RANGE_COMMAND, job->slot->id);
}

static void on_escalation(void *owner)
{
    static const cordon_error deaf = { .code = CORDON_ERROR_TIMEOUT, .message = "the guest did not end a command" };
    struct job *job = owner;
    struct cgroup *cgroup = slot_cgroup(job->keeper, job->slot);
    /* A guest that is out of reach has not heard yet. */
    if (job->escalated && !(reachability_is_lost(job->keeper->instance.reachability) && !job->keeper->plan->one_shot)) {
        keeper_lose(job->keeper, &deaf);
        return;
    }
    if (cgroup)
        cgroup_kill(cgroup);
    job->escalated = true;
    timer_start(job->keeper->loop, &job->escalation, GUEST_GRACE_MS);
}

static void on_deadline(void *owner)
{
    job_kill(owner, OUTCOME_TIMEOUT);
}

static void on_output_limit(void *owner)
{
    job_kill(owner, OUTCOME_OUTPUT_LIMIT);
}

int64_t job_cpu_us(struct job *job)
{
    int64_t total_us = job->slot ? slot_usage(job->keeper, job->slot).cpu_us : job->usage.cpu_us;
    return total_us < 0 || job->usage_before.cpu_us < 0 ? total_us : total_us - job->usage_before.cpu_us;
}

/* Looks again at the earliest moment at which every CPU together could have spent what is left. */
static void on_meter(void *owner)
{
    struct job *job = owner;
    uint64_t limit_ms = job->keeper->plan->policy->limits.cpu_time_ms;
    int64_t used_us = job_cpu_us(job);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    if (used_us < 0) {
        job_fail(job, "the CPU meter can no longer be read");
    } else if ((uint64_t)used_us / 1000 >= limit_ms) {
        job_kill(job, OUTCOME_CPU_LIMIT);
    } else {
        uint64_t wait_ms = (limit_ms - (uint64_t)used_us / 1000) / (uint64_t)(cpus > 0 ? cpus : 1);
        timer_start(job->keeper->loop, &job->meter, wait_ms > METER_MIN_MS ? wait_ms : METER_MIN_MS);
    }
}

/* Without it, a command could outspend its budget by having the caller suspended. */
static void on_deputy_gone(void *owner, short revents)
{
    struct job *job = owner;
    (void)revents;
    watch_stop(&job->deputy.watch);
    if (job->phase == PHASE_RUNNING && !job->stopped_by_keeper)
        job_fail(job, "cordon-meter, which watches the budgets, has ended");
}

static void job_free(struct job *job)
{
    struct job **link = &job->keeper->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    timer_stop(&job->deadline);
    timer_stop(&job->meter);
    timer_stop(&job->escalation);
    timer_stop(&job->step);
    streams_free(&job->streams);
    witness_close(job->witness);
    deputy_dismiss(&job->deputy);
    command_free(&job->command);
    json_decref(job->denials);
    strings_free(&job->network_failures);
    free(job);
}

/* A run whose work is lost has failed, whatever its command said. */
static void bring_back_changes(struct job *job)
{
    cordon_error error;
    if (staging_bring_back(job->keeper, &error) >= 0)
        return;
    if (job->failure[0] || job->stopped_by_keeper || !job->ended_in_order) {
        strings_add(&job->keeper->plan->notices, error.message);
        return;
    }
    text_print(job->failure, sizeof(job->failure), "%s", error.message);
    job_note_reason(job, OUTCOME_FAILED);
}

static void finish(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    gate_catch_up(keeper->gate);
    /* Output that is given up must not pass for the whole of a command that exited. */
    if (job->asked_to_end && job->streams.flushing && !WIFSIGNALED(job->ending.wait_status))
        job_note_reason(job, OUTCOME_KILLED);
    job->phase = PHASE_FINISHED;
    /* The guest can die while the result is made, unless it has bytes for the gate, or the result looks inside: for a
     * full disk after a failure, or for a receipt's devices. */
    if (keeper->plan->one_shot && !job->slot && !keeper->gate && job->ending.wait_status == 0 && !job->witness)
        keeper_end_quickly(job->keeper);
    if (keeper->plan->one_shot)
        bring_back_changes(job);
    audit_guarded_paths(job->keeper->plan, job);
    AUTO_JSON json_t *result = job_report(job);
    streams_leave(&job->streams, job->slot != NULL);
    if (keeper->observer && keeper->observer->job_finished)
        keeper->observer->job_finished(keeper->owner, job, result);
    if (job->listener)
        job->listener->finished(job->owner, result);
}

static void forget(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    if (keeper->observer && keeper->observer->job_gone)
        keeper->observer->job_gone(keeper->owner, job);
    job_free(job);
}

static void schedule_step(void *owner)
{
    struct job *job = owner;
    timer_start(job->keeper->loop, &job->step, 0);
}

/* The one place that tells the listener of the end, and that frees: always from the loop, with nothing beneath it. */
static void on_step(void *owner)
{
    struct job *job = owner;
    if (job->keeper->plan->one_shot && job->phase == PHASE_FLUSHING && unsaved_fetch(job->keeper, schedule_step, job))
        return; /* the result is to name what was left in the private home */
    if (job->phase == PHASE_FLUSHING)
        finish(job);
    if (job->phase == PHASE_FINISHED && !job->slot && !job->listener)
        forget(job);
}

void job_release(struct job *job)
{
    job->listener = NULL;
    if (job->phase == PHASE_RUNNING)
        job_kill(job, OUTCOME_KILLED);
    else
        schedule_step(job);
}

void job_end(struct job *job)
{
    job->phase = PHASE_FLUSHING;
    job->ended_us = clock_now_us();
    job->usage = slot_usage(job->keeper, job->slot);
    timer_stop(&job->deadline);
    if (job->stopped_by_keeper || !job->listener || (job->asked_to_end && WIFSIGNALED(job->ending.wait_status)))
        timer_start(job->keeper->loop, &job->step, job->listener ? READER_GRACE_MS : 0);
    streams_flush(&job->streams);
}

struct slot *job_leave_slot(struct job *job)
{
    timer_stop(&job->meter);
    timer_stop(&job->escalation);
    if (job->phase == PHASE_FINISHED) {
        timer_start(job->keeper->loop, &job->step, LAST_OUTPUT_MS);
        streams_flush(&job->streams);
    }
    job->slot->job = NULL;
    return take_pointer(&job->slot);
}

void job_abandon(struct job *job, enum outcome reason, const char *cause)
{
    if (job->phase == PHASE_RUNNING) {
        if (!job->stopped_by_keeper && cause)
            text_print(job->failure, sizeof(job->failure), "the sandbox was lost: %s", cause);
        job_note_reason(job, reason);
        job_end(job);
    }
    if (job->slot)
        job_leave_slot(job);
}

void job_finish_now(struct job *job)
{
    if (job->phase == PHASE_FLUSHING)
        finish(job);
    forget(job);
}

void job_record_denial(struct job *job, const char *kind, const char *target, const char *rule, const char *remedy)
{
    AUTO_JSON json_t *denial = json_pack("{ss so so so}", "kind", kind, "target", json_text(target), "rule",
                                         json_text(rule), "remedy", json_text(remedy));
    size_t count = json_array_size(job->denials);
    for (size_t i = 0; i < count; i++)
        if (json_equal(json_array_get(job->denials, i), denial))
            return;
    /* A flood of one kind must not crowd out the changes to protected paths, whose number the plan bounds. */
    if ((count >= JOB_MAX_DENIALS && strcmp(kind, "path") != 0) || json_array_append(job->denials, denial) < 0)
        job->denials_dropped++;
}

static uint64_t shorter(uint64_t a_ms, uint64_t b_ms)
{
    return a_ms && (!b_ms || a_ms < b_ms) ? a_ms : b_ms;
}

static void prepare(struct job *job)
{
    const struct limits *limits = &job->keeper->plan->policy->limits;
    job->deadline = (struct timer){ .due = on_deadline, .owner = job };
    job->meter = (struct timer){ .due = on_meter, .owner = job };
    job->escalation = (struct timer){ .due = on_escalation, .owner = job };
    job->step = (struct timer){ .due = on_step, .owner = job };
    job->deputy.watch = (struct watch){ .ready = on_deputy_gone, .owner = job };
    job->timeout_ms = shorter(job->command.timeout_ms, limits->timeout_ms);
    job->usage = job->usage_before = USAGE_UNKNOWN;
    job->denials = json_array();
    job->streams = (struct streams){
        .keeper = job->keeper,
        .output_limit_bytes = limits->max_output_bytes ? limits->max_output_bytes : CAPTURE_MAX_BYTES,
        .counted =
            limits->max_output_bytes ? UINT32_MAX : job->command.captured & (1 << CORDON_STDOUT | 1 << CORDON_STDERR),
        .over_limit = on_output_limit,
        .flushed = schedule_step,
        .owner = job,
    };
}

/* The caller's locale, time zone and kind of terminal take the place of those of whoever made the sandbox. Like those,
 * they give way to what the image or the policy sets. */
static void build_environment(const struct keeper *keeper, const struct command *command, struct strings *env)
{
    for (size_t i = 0; i < command->presentation.count; i++)
        if (!keeper->instance.guest.own_root || image_keeps_variable(command->presentation.items[i]))
            strings_add(env, command->presentation.items[i]);
    for (size_t i = 0; i < keeper->env.count; i++) {
        const char *assignment = keeper->env.items[i];
        if (!command->has_presentation || !environment_is_presentation(assignment) ||
            strings_contain(&keeper->instance.guest.env, assignment) ||
            strings_contain(&keeper->plan->stated_env, assignment))
            strings_assign(env, assignment);
    }
    for (size_t i = 0; i < command->env.count; i++)
        strings_assign(env, command->env.items[i]);
}

/* The guest gets the whole environment and an absolute directory; the job keeps what the caller gave. */
static void put_for_guest(const struct job *job, struct buffer *body)
{
    const struct keeper *keeper = job->keeper;
    const char *base = keeper->instance.guest.setup.cwd;
    const char *cwd = job->command.cwd ? job->command.cwd : base;
    AUTO_FREE char *absolute = cwd[0] == '/' ? strdup(cwd) : text_format("%s/%s", base, cwd);
    struct command command = job->command;
    command.cwd = absolute;
    command.timeout_ms = job->timeout_ms;
    command.env = (struct strings){ 0 };
    build_environment(keeper, &job->command, &command.env);
    command_put(body, &command);
    body->failed |= !absolute;
    strings_free(&command.env);
}

static int send_start(struct job *job, int fds[JOB_FD_COUNT], cordon_error *error)
{
    struct keeper *keeper = job->keeper;
    AUTO(message_close_fds) struct message message = { .type = COMMAND_START };
    AUTO(buffer_free) struct buffer body = { 0 };
    job->streams.seen = job->command.receipt ? job_witness_see : NULL;
    int status = streams_open(&job->streams, &job->command, fds, &message, error);
    if (status == 0 && job->command.kept_count && !keeper->evidence.takes_extras)
        return fail(
            error, CORDON_ERROR_REFUSED,
            "descriptor %d cannot be passed: the sandbox's guest is from an older Cordon; build its image again",
            job->command.kept[0].number);
    if (status < 0 || (status = job_witness_open(job, error)) < 0 ||
        (status = deputy_start(&job->deputy, keeper, error)) < 0)
        return status;
    put_for_guest(job, &body);
    if (body.failed || !job->denials)
        return fail_memory(error);
    if (body.size > MESSAGE_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the command and its environment are over the limit of 8 MiB");
    if (keeper->lost)
        return fail(error, CORDON_ERROR_GONE, "the sandbox has gone");
    if (!(job->slot = slot_acquire(keeper, job, error)))
        return -CORDON_ERROR_SYSTEM;
    if ((status = slot_add_join_fds(keeper, job->slot, &message, error)) < 0) {
        slot_release(keeper, take_pointer(&job->slot));
        return status;
    }
    if (!keeper->plan->one_shot)
        job->usage_before = slot_usage(keeper, job->slot);
    job->slot->known_to_guest = true;
    job->slot->commands_sent++;
    job->started_us = clock_now_us();
    message.id = job->slot->id;
    channel_send(keeper->channel, &message, &body);
    return 0;
}

struct job *job_start(struct keeper *keeper, struct command *command, int fds[JOB_FD_COUNT],
                      const struct job_listener *listener, void *owner, cordon_error *error)
{
    struct keeper *first = keeper;
    keeper = services_route(first, command->service, error);
    struct job *job = keeper ? calloc(1, sizeof(*job)) : NULL;
    if (!job) {
        for (int i = 0; i < JOB_FD_COUNT; i++)
            close_fd(&fds[i]);
        command_free(command);
        if (keeper)
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *job = (struct job){
        .next = keeper->jobs, .keeper = keeper, .listener = listener, .owner = owner, .command = *command
    };
    *command = (struct command){ 0 };
    keeper->jobs = job;
    prepare(job);
    if (send_start(job, fds, error) < 0) {
        job_free(job);
        return NULL;
    }
    job->number = ++first->last_job_number;
    if (job->timeout_ms)
        timer_start(keeper->loop, &job->deadline, job->timeout_ms);
    if (keeper->plan->required & keeper->capabilities & CAN(LIMIT_CPU_TIME))
        timer_start(keeper->loop, &job->meter, METER_MIN_MS);
    if (keeper->observer && keeper->observer->job_started)
        keeper->observer->job_started(keeper->owner, job);
    return job;
}
