#include "sandbox/job/job_start.h"
#include "sandbox/guard/service.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "plan/environment.h"
#include "policy/profile_program.h"
#include "providers/common/image_view.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/core/resource_limits.h"
#include "sandbox/core/root_use.h"
#include "sandbox/job/job_denials.h"
#include "sandbox/job/job_end.h"
#include "sandbox/job/job_limits.h"
#include "sandbox/job/job_metering.h"
#include "sandbox/job/stream_setup.h"
#include "workspace/step/listing.h"

#include <string.h>

/* Only the guest can read the sandbox's accounts, so it fills these in for any but the default one. */
static bool is_of_other_account(const struct keeper *keeper, const struct command *command, const char *assignment)
{
    return !root_use_is_default_user(keeper, command->user) &&
           (text_after(assignment, "HOME=") || text_after(assignment, "USER=") || text_after(assignment, "LOGNAME=") ||
            text_after(assignment, "XDG_RUNTIME_DIR="));
}

/* The caller's locale, time zone and kind of terminal take the place of those of whoever made the sandbox. Like those,
 * they give way to what the image or the policy sets. */
static void build_environment(const struct keeper *keeper, const struct command *command, struct strings *env)
{
    for (size_t i = 0; i < command->presentation.count; i++)
        if (!keeper->instance.guest.own_root || image_view_keeps_variable(command->presentation.items[i]))
            strings_add(env, command->presentation.items[i]);
    for (size_t i = 0; i < keeper->env.count; i++) {
        const char *assignment = keeper->env.items[i];
        if (is_of_other_account(keeper, command, assignment))
            continue;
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
    struct command command = job->command;
    command.user = root_use_is_default_user(keeper, command.user) ? NULL : command.user;
    bool is_in_home = job->command.user && (text_equal(cwd, "~") || text_after(cwd, "~/"));
    const char *home = strings_value(&keeper->env, "HOME");
    AUTO_FREE char *absolute = cwd[0] == '/' || (is_in_home && command.user) ? strdup(cwd)
                               : is_in_home && home                          ? text_format("%s%s", home, cwd + 1)
                                                                             : text_format("%s/%s", base, cwd);
    command.cwd = absolute;
    command.timeout_ms = job->timeout_ms;
    command.env = (struct strings){ 0 };
    build_environment(keeper, &job->command, &command.env);
    command_put(body, &command);
    body->failed |= !absolute;
    strings_free(&command.env);
}

/* An image keeps the guest that it was built with, and that of release 0.1.0 knows no descriptors beyond stdio. */
static int check_guest_keeps_descriptors(const struct job *job, cordon_error *error)
{
    if (!job->command.kept_count || job->keeper->evidence.takes_extras)
        return 0;
    return fail(error, CORDON_ERROR_REFUSED,
                "descriptor %d cannot be passed: Cordon inside the sandbox is an older version; build its image again",
                job->command.kept[0].number);
}

/* The caller's own shell may have put a secret's value into an argument. */
static int adjust_command(struct job *job, cordon_error *error)
{
    const struct plan *plan = job->keeper->plan;
    struct command *command = &job->command;
    size_t given = command->argv.count;
    profile_program_add_arguments(plan->policy->profile, &command->argv);
    job->has_other_arguments = secret_list_conceal_all(&plan->secrets, &command->argv) || command->argv.count != given;
    secret_list_conceal_all(&plan->secrets, &command->env);
    return command->argv.failed || command->env.failed ? fail_memory(error) : 0;
}

static int send_start(struct job *job, int fds[JOB_FD_COUNT], cordon_error *error)
{
    struct keeper *keeper = job->keeper;
    AUTO(message_close_fds) struct message message = { .type = COMMAND_START };
    AUTO(buffer_free) struct buffer body = { 0 };
    int status = stream_setup_connect(&job->streams, &job->command, fds, &message, error);
    if (status < 0 || (status = root_use_check_user(keeper, job->command.user, error)) < 0 ||
        (status = check_guest_keeps_descriptors(job, error)) < 0 || (status = job_metering_open(job, error)) < 0 ||
        (status = job_limits_watch_budgets(job, error)) < 0)
        return status;
    if ((status = adjust_command(job, error)) < 0)
        return status;
    put_for_guest(job, &body);
    if (body.failed || !job->denials.list)
        return fail_memory(error);
    if (body.size > MESSAGE_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the command and its environment are over the limit of 8 MiB");
    if (keeper->lost)
        return fail(error, CORDON_ERROR_GONE, "the sandbox has gone");
    if ((status = protection_audit_begin(keeper, error)) < 0)
        return status;
    if (!(job->slot = slot_table_acquire(keeper, job, error)))
        return -CORDON_ERROR_SYSTEM;
    if ((status = slot_table_add_join_fds(keeper, job->slot, &message, error)) < 0) {
        slot_table_release(keeper, take_pointer(&job->slot));
        return status;
    }
    if (!(job->guard_step = guard_service_begin_step(keeper->guard, job->slot->id, &job->command.argv)) &&
        keeper->guard) {
        slot_table_release(keeper, take_pointer(&job->slot));
        return fail_memory(error);
    }
    if (keeper->plan->wanted & ~keeper->capabilities & CAN(UNDO))
        step_listing_note_unrecorded(keeper->plan->workspace);
    if (!keeper->plan->one_shot)
        job->usage_before = resource_limits_idle_usage(keeper, job->slot);
    job->slot->known_to_guest = true;
    job->slot->commands_sent++;
    job->started_us = clock_now_us();
    message.id = job->slot->id;
    channel_send(keeper->channel, &message, &body);
    return 0;
}

struct job *job_start_prepare(struct keeper *keeper, struct command *command, int fds[JOB_FD_COUNT],
                              const struct job_listener *listener, void *owner, cordon_error *error)
{
    struct job *job = malloc(sizeof(*job));
    if (!job) {
        job_close_fds(fds);
        command_free(command);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *job = (struct job){
        .next = keeper->jobs,
        .keeper = keeper,
        .listener = listener,
        .owner = owner,
        .command = *command,
        .streams = { .keeper = keeper, .hash = command->receipt ? job_metering_add_bytes : NULL, .owner = job },
        .usage_before = USAGE_UNKNOWN,
        .usage = USAGE_UNKNOWN,
        .denials = { .list = json_array() },
    };
    *command = (struct command){ 0 };
    job->streams.error_bytes = job_denials_follow_errors;
    keeper->jobs = job;
    job_limits_init(job);
    job_end_init(job);
    return job;
}

struct job *job_start(struct keeper *keeper, uint64_t *last_number, struct command *command, int fds[JOB_FD_COUNT],
                      const struct job_listener *listener, void *owner, cordon_error *error)
{
    struct job *job = job_start_prepare(keeper, command, fds, listener, owner, error);
    if (!job)
        return NULL;
    if (send_start(job, fds, error) < 0) {
        job_end_free(job);
        return NULL;
    }
    job->number = ++*last_number;
    job_limits_start(job);
    if (keeper->listener && keeper->listener->job_started)
        keeper->listener->job_started(keeper->owner, job);
    return job;
}
