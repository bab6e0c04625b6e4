/* The verbs for the commands that a long-lived sandbox is running: ps, logs and kill. */
#include "api/long_lived.h"
#include "apps/cli/output.h"
#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "base/escape_filter.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/signal_name.h"

#include <inttypes.h>
#include <string.h>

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
    AUTO_SANDBOX cordon_sandbox *sandbox = long_lived_open(call->operands.items[0], say_line, &call->error);
    AUTO_JSON json_t *execs =
        sandbox ? report_parse(cordon_sandbox_ps(sandbox, flags, &call->error), &call->error) : NULL;
    if (!execs || call_flag(call, "json") || flags)
        return print_report(call, execs);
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
        if (write_all_filtered(stream == CORDON_STDERR ? &err : &out, (int)stream, bytes, (size_t)size) < 0)
            return fail_errno(error, "write the output");
    }
    return size;
}

static int logs(struct call *call)
{
    unsigned flags = call_flag(call, "follow") ? CORDON_LOGS_FOLLOW : 0;
    AUTO_SANDBOX cordon_sandbox *sandbox = long_lived_open(call->operands.items[0], say_line, &call->error);
    AUTO_LOGS cordon_logs *reader =
        sandbox ? cordon_logs_open(sandbox, call->operands.items[1], flags, &call->error) : NULL;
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
    int number = signal_name_parse(text);
    if (!number)
        return fail(error, CORDON_ERROR_INVALID,
                    "--signal: '%.40s' is not a signal: use a name such as TERM, or a number", text);
    return number;
}

static int kill_exec(struct call *call)
{
    int signal_number = call_flag(call, "signal") ? parse_signal(call_flag(call, "signal"), &call->error) : 0;
    AUTO_SANDBOX cordon_sandbox *sandbox =
        signal_number < 0 ? NULL : long_lived_open(call->operands.items[0], say_line, &call->error);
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
