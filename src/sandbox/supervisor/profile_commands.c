#include "sandbox/supervisor/profile_commands.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/pump.h"
#include "policy/profile_use.h"
#include "sandbox/supervisor/exec_table.h"

#include <fcntl.h>
#include <string.h>

enum { TAIL_BYTES = 600 };

struct step {
    const char *label;
    const struct strings *words;
    uint64_t timeout_ms;
    bool yields; /* it is given up if the sandbox is to end */

    struct pump pump;
    struct buffer tail; /* of its output */
    json_t *result;
};

static size_t keep_tail(void *owner, char *bytes, size_t size)
{
    struct step *step = owner;
    buffer_add(&step->tail, bytes, size);
    if (step->tail.size > TAIL_BYTES)
        buffer_drop_front(&step->tail, step->tail.size - TAIL_BYTES);
    return size;
}

static void ignore_end(void *owner, int cause)
{
    (void)owner;
    (void)cause;
}

static void on_finished(void *owner, json_t *result)
{
    struct step *step = owner;
    step->result = json_incref(result);
}

static struct exec *start(struct supervisor *supervisor, struct step *step, int output, cordon_error *error)
{
    static const struct job_listener listener = { .finished = on_finished };
    int fds[JOB_FD_COUNT] = { -1, output, -1, -1 };
    AUTO(command_free)
    struct command command = {
        .label = strdup(step->label),
        .streams = { STREAM_NULL, STREAM_DESCRIPTOR, STREAM_SAME_AS_STDOUT },
        .timeout_ms = step->timeout_ms,
    };
    strings_add_all(&command.env, &supervisor->inputs);
    struct exec *exec = profile_arguments(step->words, &supervisor->inputs, &command.argv, error) < 0
                            ? NULL
                            : exec_table_start(supervisor, &command, fds, &listener, step, error);
    close_fd(&fds[CORDON_STDOUT]);
    if (exec)
        exec->from_profile = true;
    return exec;
}

static int check_result(struct step *step, cordon_error *error)
{
    const json_t *exit_code = json_object_get(step->result, "exit_code");
    const char *outcome = json_member_text(step->result, "outcome");
    const char *cause = json_member_text(step->result, "error");
    char ending[64];
    if (text_equal(outcome, "exited") && json_integer_value(exit_code) == 0)
        return 0;
    if (text_equal(outcome, "exited"))
        text_print(ending, sizeof(ending), "exited with %lld", json_integer_value(exit_code));
    else
        text_print(ending, sizeof(ending), "ended with the outcome '%s'", outcome);
    for (size_t i = 0; i < step->tail.size; i++)
        if (strchr("\r\n\t", step->tail.data[i]))
            step->tail.data[i] = ' ';
    while (step->tail.size && step->tail.data[step->tail.size - 1] == ' ')
        buffer_truncate(&step->tail, step->tail.size - 1);
    const char *said = step->tail.size ? step->tail.data : cause;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "'%.200s' %s%s%s",
                step->words->items[text_equal(step->words->items[1], "-ec") && step->words->count > 2 ? 2 : 0], ending,
                said ? ": " : "", said ? said : "");
}

static int await(struct supervisor *supervisor, struct step *step, cordon_error *error)
{
    while (!step->result) {
        int status = step->yields && supervisor->ending ? supervisor_check_open(supervisor, error)
                                                        : loop_turn(&supervisor->loop, error);
        if (status < 0)
            return status;
    }
    pump_finish(&step->pump, UINT64_MAX);
    return check_result(step, error);
}

static int run(struct supervisor *supervisor, struct step step, cordon_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe");
    AUTO_CLOSE int output = ends[0];
    struct exec *exec = start(supervisor, &step, ends[1], error);
    if (!exec)
        return -error->code;
    struct job *job = exec->job;
    step.pump = (struct pump){ .tap = keep_tail, .done = ignore_end, .owner = &step };
    pump_start(&step.pump, &supervisor->loop, output, -1);
    int status = await(supervisor, &step, error);
    job_release(job);
    pump_stop(&step.pump);
    buffer_free(&step.tail);
    json_decref(step.result);
    return status;
}

static bool is_ending(const struct supervisor *supervisor)
{
    return supervisor->ending;
}

static int await_readiness(struct supervisor *supervisor, const struct profile *profile, cordon_error *error)
{
    char limit[QUANTITY_TEXT_SIZE];
    uint64_t deadline_ms = clock_now_ms() + profile->readiness.timeout_ms;
    uint64_t left_ms = profile->readiness.timeout_ms;
    for (;;) {
        struct step step = { "readiness", profile->readiness.items, left_ms, .yields = true };
        int status = run(supervisor, step, error);
        if (status == 0 || supervisor->ending)
            return status;
        if (clock_now_ms() + profile->readiness_interval_ms < deadline_ms)
            supervisor_await(supervisor, is_ending, profile->readiness_interval_ms);
        else
            deadline_ms = 0;
        uint64_t now_ms = clock_now_ms();
        if (now_ms >= deadline_ms) {
            error_prefix(error, "not ready within %s", format_duration(profile->readiness.timeout_ms, limit));
            return status;
        }
        left_ms = deadline_ms - now_ms;
    }
}

int profile_commands_set_up(struct supervisor *supervisor, cordon_error *error)
{
    const struct profile *profile = supervisor->restored ? NULL : supervisor->policy->profile; /* that has been done */
    for (size_t i = 0; profile && i < profile->setup.count; i++) {
        struct step step = { "setup", &profile->setup.items[i], profile->setup.timeout_ms, .yields = true };
        int status = run(supervisor, step, error);
        if (status < 0) {
            error_prefix(error, "setup command %zu of profile '%s'", i + 1, profile->id);
            return status;
        }
    }
    return profile && profile->readiness.count ? await_readiness(supervisor, profile, error) : 0;
}

void profile_commands_tear_down(struct supervisor *supervisor)
{
    const struct profile *profile = supervisor->policy->profile;
    cordon_error cause;
    for (size_t i = 0; i < profile->teardown.count && !supervisor->keeper->lost; i++) {
        struct step step = { "teardown", &profile->teardown.items[i], profile->teardown.timeout_ms, .yields = false };
        if (run(supervisor, step, &cause) < 0)
            supervisor_warn(supervisor, "teardown command %zu failed: %s", i + 1, cause.message);
    }
}
