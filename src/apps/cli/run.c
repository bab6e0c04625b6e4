#include "apps/cli/cli.h"
#include "apps/cli/progress.h"
#include "apps/cli/refusal.h"
#include "base/progress.h"
#include "client/inherit.h"
#include "os/linux/hardening.h"
#include "policy/policy.h"
#include "workspace/stage/stage.h"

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

static void harden(void)
{
    harden_privileges(HARDEN_FOR_KEEPER);
    harden_system_calls();
}

static int run(struct call *call)
{
    cordon_command *command = cordon_command_new((const char *const *)call->command.items, &call->error);
    if (!command)
        return -call->error.code;
    stage_set_progress(show_copy_progress);
    command->policy = call->policy;
    command->after_start = harden;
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
