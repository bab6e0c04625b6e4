#include "sandbox/job/job_limits.h"

#include "sandbox/core/freeze.h"
#include "sandbox/job/guest_loss.h"
#include "sandbox/job/job.h"
#include "sandbox/job/job_metering.h"

#include <unistd.h>

enum {
    GUEST_GRACE_MS = 30 * 1000, /* for the guest to confirm a kill, before the whole sandbox is given up */
    METER_MIN_MS = 5,
    CAPTURE_MAX_BYTES = 256 << 20, /* of output that goes to the caller's memory, where no limit is stated */
};

/* The guest has not confirmed a kill. First the job's resource group is killed, and then the guest given up. */
static void on_escalation(void *owner)
{
    static const cordon_error unresponsive = { .code = CORDON_ERROR_TIMEOUT,
                                               .message = "Cordon inside the sandbox did not end a command" };
    struct job *job = owner;
    struct resource_group *group = slot_table_group(job->keeper, job->slot);
    if (freeze_is_held(job->keeper)) {
        job->escalated = false;
        timer_start(job->keeper->loop, &job->escalation, GUEST_GRACE_MS);
        return;
    }
    /* A guest that is out of reach has not heard yet. */
    if (job->escalated && !(reachability_is_lost(job->keeper->instance.reachability) && !job->keeper->plan->one_shot)) {
        guest_loss_handle(job->keeper, &unresponsive);
        return;
    }
    if (group)
        resource_group_kill(group);
    job->escalated = true;
    timer_start(job->keeper->loop, &job->escalation, GUEST_GRACE_MS);
}

static uint64_t unfrozen_ms(const struct job *job)
{
    return (freeze_clock_us(job->keeper) - job->unfrozen_start_us) / 1000;
}

bool job_limits_is_overdue(const struct job *job)
{
    return job->timeout_ms && unfrozen_ms(job) >= job->timeout_ms;
}

static void on_deadline(void *owner)
{
    struct job *job = owner;
    uint64_t used_ms = unfrozen_ms(job);
    if (used_ms >= job->timeout_ms)
        job_kill(job, OUTCOME_TIMEOUT);
    else if (!freeze_is_held(job->keeper))
        timer_start(job->keeper->loop, &job->deadline, job->timeout_ms - used_ms);
}

static void on_output_limit(void *owner)
{
    job_kill(owner, OUTCOME_OUTPUT_LIMIT);
}

/* Looks again at the earliest moment at which every CPU together could have spent what is left. */
static void on_meter(void *owner)
{
    struct job *job = owner;
    uint64_t limit_ms = job->keeper->plan->policy->limits.cpu_time_ms;
    int64_t used_us = job_metering_cpu_us(job);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    if (used_us < 0) {
        job_fail(job, "the CPU meter can no longer be read");
    } else if ((uint64_t)used_us / 1000 >= limit_ms) {
        job_kill(job, OUTCOME_CPU_LIMIT);
    } else if (!freeze_is_held(job->keeper)) {
        uint64_t wait_ms = (limit_ms - (uint64_t)used_us / 1000) / (uint64_t)(cpus > 0 ? cpus : 1);
        timer_start(job->keeper->loop, &job->meter, wait_ms > METER_MIN_MS ? wait_ms : METER_MIN_MS);
    }
}

/* Without the watcher, a command could outspend its budget by having the caller suspended. */
static void on_budget_watcher_gone(void *owner, short revents)
{
    struct job *job = owner;
    (void)revents;
    watch_stop(&job->budget_watcher.watch);
    if (job->phase == PHASE_RUNNING && !job->stopped_by_keeper)
        job_fail(job, "cordon-meter, which watches the budgets, has ended");
}

static uint64_t shorter(uint64_t a_ms, uint64_t b_ms)
{
    return a_ms && (!b_ms || a_ms < b_ms) ? a_ms : b_ms;
}

void job_limits_init(struct job *job)
{
    const struct limits *limits = &job->keeper->plan->policy->limits;
    job->deadline = (struct timer){ .due = on_deadline, .owner = job };
    job->meter = (struct timer){ .due = on_meter, .owner = job };
    job->escalation = (struct timer){ .due = on_escalation, .owner = job };
    job->budget_watcher.watch = (struct watch){ .ready = on_budget_watcher_gone, .owner = job };
    job->timeout_ms = shorter(job->command.timeout_ms, limits->timeout_ms);
    job->streams.output_limit_bytes = limits->max_output_bytes ? limits->max_output_bytes : CAPTURE_MAX_BYTES;
    job->streams.counted =
        limits->max_output_bytes ? UINT32_MAX : job->command.captured & (1 << CORDON_STDOUT | 1 << CORDON_STDERR);
    job->streams.over_limit = on_output_limit;
}

int job_limits_watch_budgets(struct job *job, cordon_error *error)
{
    const struct keeper *keeper = job->keeper;
    const struct plan *plan = keeper->plan;
    capability_set enforced = plan->required & keeper->capabilities;
    const struct budgets budgets = {
        .cpu_time_ms = enforced & CAN(LIMIT_CPU_TIME) ? plan->policy->limits.cpu_time_ms : 0,
        .energy_uj = enforced & CAN(LIMIT_ENERGY) ? plan->policy->limits.energy_uj : 0,
        .cpu_milliwatts = plan->config.cpu_milliwatts,
        .devices = &plan->devices,
    };
    if (!plan->one_shot || !keeper->group || !(budgets.cpu_time_ms || budgets.energy_uj))
        return 0;
    return budget_watcher_start(&job->budget_watcher, keeper->loop, keeper->group, &budgets, error);
}

static void start_meter(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    if (keeper->plan->required & keeper->capabilities & CAN(LIMIT_CPU_TIME))
        timer_start(keeper->loop, &job->meter, METER_MIN_MS);
}

void job_limits_start(struct job *job)
{
    job->unfrozen_start_us = freeze_clock_us(job->keeper);
    if (job->timeout_ms)
        timer_start(job->keeper->loop, &job->deadline, job->timeout_ms);
    start_meter(job);
}

void job_limits_follow_thaw(struct job *job)
{
    if (job->timeout_ms && job->phase == PHASE_RUNNING)
        timer_start(job->keeper->loop, &job->deadline, 0);
    if (job->escalation.link) {
        job->escalated = false;
        timer_start(job->keeper->loop, &job->escalation, SLOT_GRACE_MS);
    }
    if (job->slot)
        start_meter(job);
}
