#include "api/inherit.h"
#include "base/progress.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/refusal.h"
#include "confine/shed.h"
#include "policy/policy.h"
#include "stage/stage.h"

static void show_progress(void *owner, const char *line)
{
    (void)owner;
    say("%s", line);
}

static cordon_exec *spawn(void *policy, const cordon_command *command, cordon_error *error)
{
    progress_listen(show_progress, NULL);
    return cordon_spawn(policy, command, error);
}

static void shed(void)
{
    shed_privileges(SHED_FOR_KEEPER);
    shed_system_calls();
}

static int run(struct call *call)
{
    cordon_command *command = cordon_command_new((const char *const *)call->command.items, &call->error);
    if (!command)
        return -call->error.code;
    stage_set_progress(show_copy_progress);
    command->policy = call->policy;
    command->after_start = shed;
    /* Now, before a file that Cordon opens can take the number of one that is not open. */
    int status = inherit_policy_descriptors(command, &call->error);
    if (status < 0 || (status = inherit_named_descriptors(command, &call->error)) < 0)
        report_refused_call(call);
    else
        status = run_attached(command, spawn, call->policy, call->policy->result);
    cordon_command_free(command);
    return status;
}

const struct verb verb_run = {
    .name = "run",
    .usage = "[OPTIONS] -- CMD [ARG...]",
    .summary = "run one command in a fresh sandbox",
    .options = OPTIONS_ONE_SHOT,
    .takes_command = true,
    .run = run,
    .refused = report_refused_call,
};
