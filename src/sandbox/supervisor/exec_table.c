#include "sandbox/supervisor/exec_table.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>
#include <string.h>

enum { STOP_TIMEOUT_MS = 2000 };

static struct exec **link_of(struct supervisor *supervisor, uint64_t number)
{
    struct exec **link = &supervisor->execs;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    return link;
}

void exec_table_add(struct supervisor *supervisor, struct job *job)
{
    struct exec *exec = malloc(sizeof(*exec));
    if (!exec)
        return;
    *exec = (struct exec){
        .supervisor = supervisor, .number = job_number(job), .started_at_ms = clock_wall_ms(), .job = job
    };
    *link_of(supervisor, exec->number) = exec;
}

struct exec *exec_table_add_finished(struct supervisor *supervisor, uint64_t number)
{
    struct exec *exec = malloc(sizeof(*exec));
    if (!exec)
        return NULL;
    *exec = (struct exec){ .supervisor = supervisor, .number = number };
    return *link_of(supervisor, number) = exec;
}

struct exec *exec_table_find(struct supervisor *supervisor, uint64_t number)
{
    struct exec *exec = *link_of(supervisor, number);
    return exec && exec->number == number ? exec : NULL;
}

void exec_table_remove(struct exec *exec)
{
    *link_of(exec->supervisor, exec->number) = exec->next;
    json_decref(exec->description);
    json_decref(exec->result);
    free(exec);
}

struct exec *exec_table_start(struct supervisor *supervisor, struct command *command, int fds[JOB_FD_COUNT],
                              const struct job_listener *listener, void *owner, cordon_error *error)
{
    struct job *job = keeper_start_job(supervisor->keeper, command, fds, listener, owner, error);
    struct exec *exec = job ? exec_table_find(supervisor, job_number(job)) : NULL;
    for (size_t i = 0; i < JOB_FD_COUNT; i++)
        fds[i] = -1;
    if (job && !exec) {
        job_release(job);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    }
    return exec;
}

static bool only_the_profiles_are_left(const struct supervisor *supervisor)
{
    for (const struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (exec->job && !exec->from_profile)
            return false;
    return true;
}

void exec_table_stop_all(struct supervisor *supervisor)
{
    for (struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (exec->job && !exec->from_profile)
            job_kill(exec->job, OUTCOME_KILLED);
    supervisor_await(supervisor, only_the_profiles_are_left, STOP_TIMEOUT_MS);
}

size_t exec_table_count_running(const struct supervisor *supervisor)
{
    size_t count = 0;
    for (const struct exec *exec = supervisor->execs; exec; exec = exec->next)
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

void exec_table_drop_job(struct exec *exec)
{
    exec->description = describe_job(exec->job);
    exec->job = NULL;
}

json_t *exec_table_describe(const struct exec *exec)
{
    return exec->job ? describe_job(exec->job) : json_incref(exec->description);
}

static json_t *exec_json(const struct exec *exec, unsigned flags)
{
    AUTO_JSON json_t *description = exec_table_describe(exec);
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

json_t *exec_table_json(const struct supervisor *supervisor, unsigned flags)
{
    AUTO_JSON json_t *reports = json_array();
    for (const struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (json_array_append_new(reports, exec_json(exec, flags)) < 0)
            return NULL;
    return take_pointer(&reports);
}
