/* The verbs that start a command: run, in a fresh sandbox, and exec, in one that stays. */
#include "api/caller_folder.h"
#include "api/foreground.h"
#include "apps/cli/output.h"
#include "apps/cli/progress.h"
#include "apps/common/handles.h"

static struct foreground foreground_of(const struct call *call)
{
    return (struct foreground){ .policy = call->policy,
                                .sandbox = call->operands.count ? call->operands.items[0] : NULL,
                                .result_path = call_flag(call, "result"),
                                .notice = say_line,
                                .copy_progress = progress_show_copy };
}

/* A caller who asked for a result or a receipt gets one for a refusal too. */
static void report_refusal(struct call *call)
{
    const struct foreground foreground = foreground_of(call);
    foreground_report_refusal(&foreground, &call->command, call_flag(call, "label"), call_flag(call, "receipt"),
                              &call->error);
}

/* For `run` these are the policy's options, and so are not among the call's flags. */
static int apply_flags(struct call *call, cordon_command *command)
{
    static const struct {
        const char *flag, *setting;
    } settings[] = { { "env", "env" },         { "cwd", "cwd" },         { "timeout", "timeout" }, { "label", "label" },
                     { "receipt", "receipt" }, { "service", "service" }, { "keep-fd", "keep_fd" }, { "user", "user" } };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(settings); i++) {
        AUTO(strings_free) struct strings values = { 0 };
        call_flag_values(call, settings[i].flag, &values);
        for (size_t j = 0; status == 0 && j < values.count; j++)
            status = cordon_command_set(command, settings[i].setting, values.items[j], &call->error);
    }
    bool follows = call->operands.count && !call_flag(call, "cwd") && !call_flag(call, "service");
    return status == 0 && follows ? caller_folder_follow(call->operands.items[0], command, &call->error) : status;
}

static int report_failed_start(struct call *call, cordon_exec *exec)
{
    AUTO_RESULT cordon_result *result = cordon_exec_wait(exec, &call->error);
    if (!result)
        return -1;
    const char *cause = cordon_result_text(result, "error");
    say("%s", cause ? cause : "the command did not start");
    return cordon_result_status(result);
}

static int run_detached(struct call *call, cordon_command *command)
{
    if (call_flag(call, "result") || call_flag(call, "receipt"))
        return fail(&call->error, CORDON_ERROR_INVALID,
                    "--detach takes neither --result nor --receipt: 'cordon ps --json' has the result");
    if (cordon_command_set(command, "detach", "true", &call->error) < 0)
        return -1;
    AUTO_SANDBOX cordon_sandbox *sandbox = cordon_sandbox_open(call->operands.items[0], &call->error);
    AUTO_EXEC cordon_exec *exec = sandbox ? cordon_sandbox_exec(sandbox, command, &call->error) : NULL;
    if (!exec)
        return -1;
    const char *id = cordon_exec_text(exec, "id");
    return id ? print_line(call, id) : report_failed_start(call, exec);
}

static int run(struct call *call)
{
    const struct foreground foreground = foreground_of(call);
    AUTO_COMMAND cordon_command *command = cordon_command_new((const char *const *)call->command.items, &call->error);
    if (!command || apply_flags(call, command) < 0 ||
        foreground_pass_descriptors(&foreground, command, &call->error) < 0) {
        report_refusal(call);
        return -1;
    }
    return call_flag(call, "detach") ? run_detached(call, command) : foreground_run(&foreground, command);
}

const struct verb verb_run = {
    .name = "run",
    .usage = "[OPTIONS] -- CMD [ARG...]",
    .summary = "run one command in a fresh sandbox",
    .examples = (const struct example[]){ { "run -- make test", "this project, no network" },
                                          { "run --allow-host example.com -- ./agent", "and one host" },
                                          { "run --stage -- ./agent", "review its changes first" },
                                          { "run --memory 1G --timeout 5m -- ./script", "within limits" },
                                          { 0 } },
    .options = OPTIONS_ONE_SHOT,
    .common_options =
        (const char *const[]){ "profile", "read", "write", "stage", "env", "allow-host", "memory", "timeout", NULL },
    .takes_command = true,
    .run = run,
    .refused = report_refusal,
};

const struct verb verb_exec = {
    .name = "exec",
    .usage = "ID [OPTIONS] -- CMD [ARG...]",
    .summary = "run a command in a sandbox that stays",
    .examples = (const struct example[]){ { "exec work -- make test", "in the sandbox named work" },
                                          { "exec work --detach -- ./server", "then see ps, logs and kill" },
                                          { 0 } },
    .flags = (const struct flag[]){ { "timeout", "DURATION", "end the command and all it started after this long" },
                                    { "env", "NAME[=VALUE]", "set a variable, or pass yours on (repeatable)" },
                                    { "keep-fd", "N", "pass this open descriptor on (repeatable)" },
                                    { "cwd", "DIR", "where the command starts, if not where you are" },
                                    { "user", "NAME", "run as this user of a sandbox with --private-root" },
                                    { "service", "NAME", "run in this service of the sandbox's Compose stack" },
                                    { "detach", NULL, "print the exec's id and leave it running" },
                                    { "label", "TEXT", "a note for ps, the result and the receipt" },
                                    { "result", "FILE", "write the result as JSON" },
                                    { "receipt", "FILE", "write a signed receipt" },
                                    { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .takes_command = true,
    .run = run,
    .refused = report_refusal,
};
