/* The verbs for commands in a long-lived sandbox: exec, ps, logs and kill. */
#include "apps/cli/refusal.h"
#include "apps/cli/sandboxes.h"
#include "base/escape_filter.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "client/inherit.h"
#include "client/sandbox.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

static void release_command(cordon_command **command)
{
    cordon_command_free(*command);
}

static void release_logs(cordon_logs **logs)
{
    cordon_logs_free(*logs);
}

static cordon_command *read_command(struct call *call)
{
    static const char *const settings[] = { "env", "cwd", "timeout", "label", "receipt", "service" };
    AUTO(release_command)
    cordon_command *command = cordon_command_new((const char *const *)call->command.items, &call->error);
    for (size_t i = 0; command && i < COUNT_OF(settings); i++) {
        AUTO(strings_free) struct strings values = { 0 };
        call_flag_values(call, settings[i], &values);
        for (size_t j = 0; j < values.count; j++)
            if (cordon_command_set(command, settings[i], values.items[j], &call->error) < 0)
                return NULL;
    }
    AUTO(strings_free) struct strings kept = { 0 };
    call_flag_values(call, "keep-fd", &kept);
    for (size_t i = 0; command && i < kept.count; i++)
        if (cordon_command_set(command, "keep_fd", kept.items[i], &call->error) < 0)
            return NULL;
    return command && inherit_named_descriptors(command, &call->error) == 0 ? take_pointer(&command) : NULL;
}

static cordon_exec *start_in_sandbox(void *id_or_name, const cordon_command *command, cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = cordon_sandbox_open(id_or_name, error);
    return sandbox ? cordon_sandbox_exec(sandbox, command, error) : NULL;
}

static int report_failed_start(struct call *call, cordon_exec *exec)
{
    cordon_result *result = cordon_exec_wait(exec, &call->error);
    if (!result)
        return -1;
    const char *cause = cordon_result_text(result, "error");
    say("%s", cause ? cause : "the command did not start");
    int status = cordon_result_status(result);
    cordon_result_free(result);
    return status;
}

static int run_detached(struct call *call, cordon_command *command)
{
    if (call_flag(call, "result") || call_flag(call, "receipt"))
        return fail(&call->error, CORDON_ERROR_INVALID,
                    "--detach takes neither --result nor --receipt: 'cordon ps --json' has the result");
    if (cordon_command_set(command, "detach", "true", &call->error) < 0)
        return -1;
    cordon_exec *exec = start_in_sandbox(call->operands.items[0], command, &call->error);
    if (!exec)
        return -1;
    const char *id = cordon_exec_text(exec, "id");
    int status = id ? print_line(call, id) : report_failed_start(call, exec);
    cordon_exec_free(exec);
    return status;
}

static int exec(struct call *call)
{
    AUTO(release_command) cordon_command *command = read_command(call);
    if (!command) {
        report_refused_call(call);
        return -1;
    }
    if (call_flag(call, "detach"))
        return run_detached(call, command);
    return run_attached(command, start_in_sandbox, call->operands.items[0], call_flag(call, "result"));
}

const struct verb verb_exec = {
    .name = "exec",
    .usage = "ID [OPTIONS] -- CMD [ARG...]",
    .summary = "run a command in a sandbox that stays",
    .flags = (const struct flag[]){ { "timeout", "DURATION", "end the command and all it started after this long" },
                                    { "env", "NAME[=VALUE]", "set a variable, or pass yours on (repeatable)" },
                                    { "keep-fd", "N", "pass this open descriptor on (repeatable)" },
                                    { "cwd", "DIR", "where the command starts" },
                                    { "service", "NAME", "run in this service of the sandbox's Compose stack" },
                                    { "detach", NULL, "print the exec's id and leave it running" },
                                    { "label", "TEXT", "a note for ps, the result and the receipt" },
                                    { "result", "FILE", "write the result as JSON" },
                                    { "receipt", "FILE", "write a signed receipt" },
                                    { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .takes_command = true,
    .run = exec,
    .refused = report_refused_call,
};

static void add_exec(struct table *table, const json_t *exec)
{
    const json_t *argv = json_object_get(exec, "argv");
    const json_t *result = json_object_get(exec, "result");
    const json_t *exit_code = json_object_get(result, "exit_code");
    AUTO(buffer_free) struct buffer command = { 0 };
    char pid[24];
    char exited[32];
    for (size_t i = 0; i < json_array_size(argv); i++)
        buffer_add_format(&command, "%s%s", i ? " " : "", json_string_value(json_array_get(argv, i)));
    text_print(pid, sizeof(pid), "%lld", json_integer_value(json_object_get(exec, "pid")));
    text_print(exited, sizeof(exited), "exited %lld", json_integer_value(exit_code));
    table_add(table, json_member_text(exec, "id"), json_member_text(exec, "state"), pid,
              json_member_text(exec, "started_at"),
              json_is_integer(exit_code) ? exited : json_member_text(result, "outcome"), command.data);
}

static int ps(struct call *call)
{
    struct table table = { .columns = 6 };
    unsigned flags = call_flag(call, "env") ? CORDON_PS_ENV : 0;
    AUTO_SANDBOX cordon_sandbox *sandbox = call_sandbox(call);
    AUTO_FREE char *report = sandbox ? cordon_sandbox_ps(sandbox, flags, &call->error) : NULL;
    if (call_flag(call, "json") || flags)
        return print_json(call, report);
    AUTO_JSON json_t *execs = parse_report(call, report);
    if (!execs)
        return -1;
    table_add(&table, "EXEC", "STATE", "PID", "STARTED", "OUTCOME", "COMMAND");
    for (size_t i = 0; i < json_array_size(execs); i++)
        add_exec(&table, json_array_get(execs, i));
    table_print(&table);
    return 0;
}

const struct verb verb_ps = {
    .name = "ps",
    .usage = "ID",
    .summary = "list a sandbox's execs",
    .flags = (const struct flag[]){ FLAG_JSON, { "env", NULL, "print JSON with each one's variables" }, { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = ps,
};

static int copy_logs(cordon_logs *logs, cordon_error *error)
{
    enum cordon_stream stream;
    const void *bytes;
    int size;
    AUTO(escape_filter_free) struct escape_filter out = { 0 };
    AUTO(escape_filter_free) struct escape_filter err = { 0 };
    for (uint64_t missed = 0; (size = cordon_logs_read(logs, &stream, &bytes, error)) > 0;) {
        if (cordon_logs_missed(logs) > missed)
            say("%" PRIu64 " bytes of output were dropped here", cordon_logs_missed(logs) - missed);
        missed = cordon_logs_missed(logs);
        if (escape_filter_write(stream == CORDON_STDERR ? &err : &out, (int)stream, bytes, (size_t)size) < 0)
            return fail_errno(error, "write the output");
    }
    return size;
}

static int logs(struct call *call)
{
    unsigned flags = call_flag(call, "follow") ? CORDON_LOGS_FOLLOW : 0;
    AUTO_SANDBOX cordon_sandbox *sandbox = call_sandbox(call);
    AUTO(release_logs)
    cordon_logs *reader = sandbox ? cordon_logs_open(sandbox, call->operands.items[1], flags, &call->error) : NULL;
    return reader ? copy_logs(reader, &call->error) : -1;
}

const struct verb verb_logs = {
    .name = "logs",
    .usage = "ID EXEC",
    .summary = "print the last 1 MiB of a detached exec's output",
    .flags = (const struct flag[]){ { "follow", NULL, "go on until the command ends" }, { 0 } },
    .min_operands = 2,
    .max_operands = 2,
    .run = logs,
};

static int parse_signal(const char *text, cordon_error *error)
{
    uint64_t number;
    if (parse_count(text, &number, NULL) == 0 && number > 0 && number < NSIG)
        return (int)number;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int known = 1; known < NSIG; known++)
        if (sigabbrev_np(known) && strcasecmp(name, sigabbrev_np(known)) == 0)
            return known;
    return fail(error, CORDON_ERROR_INVALID, "--signal: '%.40s' is not a signal: use a name such as TERM, or a number",
                text);
}

static int kill_exec(struct call *call)
{
    int signal_number = call_flag(call, "signal") ? parse_signal(call_flag(call, "signal"), &call->error) : 0;
    AUTO_SANDBOX cordon_sandbox *sandbox = signal_number < 0 ? NULL : call_sandbox(call);
    if (!sandbox)
        return -1;
    if (signal_number)
        return cordon_sandbox_signal(sandbox, call->operands.items[1], signal_number, &call->error);
    return cordon_sandbox_kill(sandbox, call->operands.items[1], &call->error);
}

const struct verb verb_kill = {
    .name = "kill",
    .usage = "ID EXEC",
    .summary = "end an exec and all that it started",
    .flags = (const struct flag[]){ { "signal", "SIGNAL", "only send this to its process group" }, { 0 } },
    .min_operands = 2,
    .max_operands = 2,
    .run = kill_exec,
};
