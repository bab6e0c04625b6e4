#include "sandbox/job/job_metering.h"

#include "sandbox/core/resource_limits.h"
#include "sandbox/job/job.h"
#include "store/receipt/statement.h"
#include "workspace/stage/stage.h"

_Static_assert((int)RELAY_TERMINAL_INPUT == OBSERVED_TERMINAL_INPUT && (int)RELAY_COUNT == OBSERVED_STREAM_COUNT,
               "a relay's index names its stream");

int64_t job_metering_cpu_us(struct job *job)
{
    int64_t total_us = job->slot ? resource_limits_slot_usage(job->keeper, job->slot).cpu_us : job->usage.cpu_us;
    return total_us < 0 || job->usage_before.cpu_us < 0 ? total_us : total_us - job->usage_before.cpu_us;
}

/* Without a meter, the time of the reaped processes is the whole tree's once none is left. */
static int64_t tree_cpu_us(void *owner)
{
    struct job *job = owner;
    int64_t cpu_us = job_metering_cpu_us(job);
    return cpu_us < 0 && job->ending.alone && job->ending.cpu_us < INT64_MAX ? (int64_t)job->ending.cpu_us : cpu_us;
}

static void on_budget_spent(void *owner)
{
    job_kill(owner, OUTCOME_ENERGY_LIMIT);
}

void job_metering_add_bytes(void *owner, int relay, const char *bytes, size_t size)
{
    observer_add_bytes(((struct job *)owner)->observer, (enum observed_stream)relay, bytes, size);
}

int job_metering_open(struct job *job, cordon_error *error)
{
    const struct keeper *keeper = job->keeper;
    const struct plan *plan = keeper->plan;
    uint64_t budget_uj = keeper->capabilities & CAN(LIMIT_ENERGY) ? plan->policy->limits.energy_uj : 0;
    if (!job->command.receipt && !budget_uj)
        return 0;
    struct observer_request request = {
        .loop = keeper->loop,
        .energy = { "", &plan->devices, plan->config.cpu_milliwatts, budget_uj },
        .hashes = job->command.receipt,
        .streams = job->command.streams,
        .has_terminal = job->command.terminal.wanted,
        .cpu_us = tree_cpu_us,
        .budget_spent = on_budget_spent,
        .owner = job,
    };
    if (!(job->observer = observer_open(&request, error)))
        return -CORDON_ERROR_REFUSED;
    observer_watch_devices(job->observer, keeper->instance.local.guest_pid, true);
    return 0;
}

/* The digest is of all that is staged so far, and null where that cannot be read. */
static json_t *staged_change_json(const struct job *job)
{
    const struct keeper *keeper = job->keeper;
    char digest[STAGE_DIGEST_SIZE];
    cordon_error cause = { .message = "the changes are inside the sandbox until it ends" };
    bool away = keeper->stage->kind == STAGE_KIND_TRANSFERRED && !keeper->plan->one_shot;
    bool known = !away && stage_digest(keeper->stage, keeper->plan->one_shot && job->ending.alone, digest, &cause) == 0;
    return json_pack("{ss ss? so}", "id", keeper->stage->id, "sha256", known ? digest : NULL, "error",
                     json_text(known ? NULL : cause.message));
}

void job_metering_report(struct job *job, json_t *result)
{
    const struct keeper *keeper = job->keeper;
    observer_report(job->observer, result);
    if (!job->command.receipt)
        return;
    statement_set_policy(result, plan_policy_json(keeper->plan));
    if (keeper->stage && keeper->plan->policy->stage)
        json_object_set_new(result, "staged_change", staged_change_json(job));
}
