#include "sandbox/job/job_result.h"

#include "base/text.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/enforcement.h"
#include "sandbox/job/job_metering.h"
#include "workspace/stage/stage.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static bool grew(int64_t before, int64_t after)
{
    return after > 0 && after > before;
}

static bool ran_out_of_memory(const struct job *job)
{
    return grew(job->usage_before.oom_kills, job->usage.oom_kills);
}

static bool ran_out_of_disk(const struct job *job)
{
    return job->disk_was_full || job->keeper->fallback_limits.disk_reached_us > job->started_us;
}

static enum outcome outcome_of(const struct job *job)
{
    int status = (int)job->ending.wait_status;
    bool lost = !job->end_was_reported || (job->stopped_by_keeper && job->stop_reason == OUTCOME_FAILED);
    if (job->ending.start_errno)
        return OUTCOME_FAILED;
    if (job->stopped_by_keeper && job->stop_reason != OUTCOME_FAILED)
        return job->stop_reason;
    /* A command that survived the death of one of its processes has simply exited. */
    if (ran_out_of_memory(job) && (lost || status != 0))
        return OUTCOME_OUT_OF_MEMORY;
    return lost ? OUTCOME_FAILED : WIFSIGNALED(status) ? OUTCOME_SIGNALED : OUTCOME_EXITED;
}

static void set_number(json_t *result, const char *name, int64_t value)
{
    json_object_set_new(result, name, value < 0 ? json_null() : json_integer(value));
}

static void add_status(json_t *result, const struct job *job, enum outcome outcome)
{
    const struct ending *ending = &job->ending;
    int status = (int)ending->wait_status;
    if (ending->start_errno && !ending->start_step[0])
        set_number(result, "exit_code", ending->start_errno == ENOENT || ending->start_errno == ENOTDIR ? 127 : 126);
    else if (outcome != OUTCOME_FAILED && (!job->end_was_reported || WIFSIGNALED(status)))
        set_number(result, "signal", job->end_was_reported ? WTERMSIG(status) : SIGKILL);
    else if (outcome != OUTCOME_FAILED)
        set_number(result, "exit_code", WEXITSTATUS(status));
}

static void add_measures(json_t *result, const struct job *job)
{
    const struct usage *before = &job->usage_before;
    const struct usage *after = &job->usage;
    int64_t cpu_us = after->cpu_us < 0 ? -1 : after->cpu_us - (before->cpu_us > 0 ? before->cpu_us : 0);
    /* Without a meter, the time of the reaped processes is the whole tree's once none is left. */
    if (cpu_us < 0 && job->ending.alone && job->ending.cpu_us < INT64_MAX)
        cpu_us = (int64_t)job->ending.cpu_us;
    set_number(result, "wall_ms", (int64_t)(job->ended_us - job->started_us) / 1000);
    set_number(result, "cpu_ms", cpu_us < 0 ? -1 : cpu_us / 1000);
    /* A peak that an earlier command reached says nothing of this one. */
    set_number(result, "peak_memory_bytes",
               grew(before->peak_memory_bytes, after->peak_memory_bytes) ? after->peak_memory_bytes : -1);
}

static void add_name_if(json_t *result, const char *list, bool condition, const char *name)
{
    if (condition)
        json_array_append_new(json_object_get(result, list), json_string(name));
}

static void add_limits_hit(json_t *result, const struct job *job, enum outcome outcome)
{
    add_name_if(result, "limits_hit", ran_out_of_memory(job), "memory");
    add_name_if(result, "limits_hit", grew(job->usage_before.refused_forks, job->usage.refused_forks), "pids");
    add_name_if(result, "limits_hit", ran_out_of_disk(job), "disk");
    add_name_if(result, "limits_hit", outcome == OUTCOME_CPU_LIMIT, "cpu_time");
    add_name_if(result, "limits_hit", outcome == OUTCOME_TIMEOUT, "timeout");
    add_name_if(result, "limits_hit", outcome == OUTCOME_OUTPUT_LIMIT, "max_output");
    add_name_if(result, "limits_hit", outcome == OUTCOME_ENERGY_LIMIT, "energy");
}

static void add_denials(json_t *result, struct job *job)
{
    const struct keeper *keeper = job->keeper;
    bool has_listener = keeper->instance.offer.capabilities & CAN(RULES_BY_NAME);
    bool restricted = keeper->instance.guest.setup.restrict_commands;
    if (restricted && job->ending.start_errno == EACCES && !job->ending.start_step[0])
        denials_add(&job->denials, "command", job->command.argv.items[0], "allow_command",
                    "add it with --allow-command");
    for (size_t i = 0; keeper->plan->one_shot && i < json_array_size(job->denials.list); i++)
        json_object_del(json_array_get(job->denials.list, i), "remedy_now"); /* the run is over */
    json_object_set(result, "denials", job->denials.list);
    if (job->denials.dropped)
        set_number(result, "denials_dropped", (int64_t)job->denials.dropped);
    if (job->denial_lines.told)
        set_number(result, "denials_told", (int64_t)job->denial_lines.told);
    if (job->denials.network_failures.count)
        json_object_set_new(result, "network_failures", json_texts(&job->denials.network_failures));
    add_name_if(result, "denials_observed", keeper->gate || keeper->gate_on_standby, "network");
    allow_list_add_changes(keeper, result);
    add_name_if(result, "denials_observed", keeper->guard || keeper->plan->guarded_count, "path");
    add_name_if(result, "denials_observed", has_listener && (keeper->evidence.walls & WALL_REPORTED_CALLS), "call");
    add_name_if(result, "denials_observed", restricted, "command");
}

json_t *job_result_make(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    const struct plan *plan = keeper->plan;
    enum outcome outcome = outcome_of(job);
    if (!job->failure[0] && job->streams.write_errno)
        text_print(job->failure, sizeof(job->failure), "cannot write the command's output: %s",
                   strerror(job->streams.write_errno));
    bool failed = job->failure[0] && outcome != OUTCOME_OUT_OF_MEMORY;
    json_t *result =
        result_skeleton(outcome, failed ? job->failure : NULL, enforcement_record(keeper, job->timeout_ms));
    add_status(result, job, outcome);
    add_measures(result, job);
    add_limits_hit(result, job, outcome);
    add_denials(result, job);
    job_metering_report(job, result);
    json_object_set_new(result, "mode", json_string(mode_name(plan->isolation.mode)));
    json_object_set_new(result, "tier", json_string(tier_name(keeper->provider->tier)));
    json_object_set_new(result, "provider", json_string(keeper->provider->name));
    if (job->has_other_arguments)
        json_object_set_new(result, "command", json_texts(&job->command.argv));
    if (keeper->instance.guest.service)
        json_object_set_new(result, "service", json_string(keeper->instance.guest.service));
    if (plan->root.is_on)
        json_object_set_new(result, "user", json_text(job->command.user ? job->command.user : plan->user));
    if (keeper->stage && plan->policy->stage)
        json_object_set_new(result, "stage", json_string(keeper->stage->id));
    else if (keeper->stage_left[0])
        json_object_set_new(result, "stage", json_string(keeper->stage_left));
    json_object_set_new(result, "missing", capability_names(plan->wanted & ~keeper->capabilities));
    json_object_set_new(result, "notices", json_texts(&plan->notices));
    return result;
}
