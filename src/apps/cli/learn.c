/* The verb that writes a policy file from what a command does. */
#include "api/learn.h"
#include "apps/cli/output.h"
#include "apps/cli/progress.h"
#include "apps/common/handles.h"

static struct foreground foreground_of(const struct call *call)
{
    return (struct foreground){ .policy = call->policy, .notice = say_line, .copy_progress = progress_show_copy };
}

static void report_refusal(struct call *call)
{
    const struct foreground foreground = foreground_of(call);
    foreground_report_refusal(&foreground, &call->command, NULL, NULL, &call->error);
}

static int learn(struct call *call)
{
    const struct foreground foreground = foreground_of(call);
    AUTO_COMMAND cordon_command *command = cordon_command_new((const char *const *)call->command.items, &call->error);
    int status = !command || foreground_pass_descriptors(&foreground, command, &call->error) < 0
                     ? -1
                     : learn_run(&foreground, command, call_flag(call, "output"), &call->error);
    if (status < 0)
        report_refusal(call);
    return status;
}

const struct verb verb_learn = {
    .name = "learn",
    .usage = "[OPTIONS] -- CMD [ARG...]",
    .summary = "run a command, and print the policy file that it needed",
    .examples = (const struct example[]){ { "learn --output policy.yaml -- make test", "for run --policy" },
                                          { "learn --net none -- ./script", "open no host meanwhile" },
                                          { 0 } },
    .flags = (const struct flag[]){ { "output", "FILE", "write the policy file here, and not to stdout" }, { 0 } },
    .options = OPTIONS_ONE_SHOT,
    .common_options = (const char *const[]){ "policy", "deny", "net", "allow-host", "deny-host", "stage", NULL },
    .takes_command = true,
    .run = learn,
    .refused = report_refusal,
};
