/* E2B's process.Process service. A process is a detached exec, which is found again by its pid inside, or by its tag,
 * which is the exec's label. */
#include "api/long_lived.h"
#include "apps/common/handles.h"
#include "apps/server/core/envd_ending.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/commands.h"
#include "apps/server/sandboxes/e2b.h"
#include "base/units.h"

#include <limits.h>
#include <signal.h>
#include <string.h>

static const struct field selection_fields[] = { { "process", FIELD_OBJECT, true }, { 0 } };

static json_t *list_execs(struct request *request, unsigned flags)
{
    return request_parse(request, cordon_sandbox_ps(request->sandbox, flags, &request->error));
}

static bool is_listed(const json_t *exec)
{
    return fields_is_on(exec, "detached") && text_equal(json_member_text(exec, "state"), "running");
}

/* Sets the request's exec, and returns its pid. */
static int find_exec(struct request *request, const char *member, const json_t *value, bool even_ended)
{
    AUTO_JSON json_t *execs = list_execs(request, 0);
    size_t index;
    json_t *exec;
    json_array_foreach (execs, index, exec)
        if ((even_ended || is_listed(exec)) && json_equal(json_object_get(exec, member), value)) {
            text_print(request->exec_id, sizeof(request->exec_id), "%s", json_member_text(exec, "id"));
            request->exec_has_terminal = fields_is_on(exec, "terminal");
            return (int)(fields_count(exec, "pid") & INT_MAX);
        }
    return execs ? fail(&request->error, CORDON_ERROR_NOT_FOUND, "there is no such process, or it has ended")
                 : request_failed(request);
}

/* Checks the message, and finds the process that it selects. */
static int select_exec(struct request *request, json_t *message, const struct field *fields)
{
    static const struct field selectors[] = { { "pid", .type = FIELD_COUNT }, { "tag", .type = FIELD_TEXT }, { 0 } };
    if (fields_check(message, fields, &request->error) < 0)
        return request_failed(request);
    json_t *selector = json_object_get(message, "process");
    if (fields_check(selector, selectors, &request->error) < 0)
        return request_failed(request);
    if (json_object_size(selector) != 1)
        return fail(&request->error, CORDON_ERROR_INVALID, "'process' needs either 'pid' or 'tag'");
    const json_t *pid = json_object_get(selector, "pid");
    return find_exec(request, pid ? "pid" : "label", pid ? pid : json_object_get(selector, "tag"), false);
}

static json_t *event(const char *kind, json_t *content)
{
    return json_pack("{s{so}}", "event", kind, content);
}

/* In the words of Go's os/exec, which clients show as they are; Cordon's own reason takes their place. */
static json_t *end_event(const cordon_result *result)
{
    char status[128];
    const char *outcome = cordon_result_text(result, "outcome");
    const char *reason = cordon_result_text(result, "error");
    int signal_number = (int)cordon_result_number(result, "signal");
    bool exited = text_equal(outcome, "exited");
    int code = exited ? cordon_result_status(result) : -1;
    if (exited)
        text_print(status, sizeof(status), "exit status %d", code);
    else if (text_equal(outcome, "killed") || (text_equal(outcome, "signaled") && signal_number == SIGKILL))
        text_print(status, sizeof(status), "signal: killed");
    else if (text_equal(outcome, "signaled"))
        text_print(status, sizeof(status), "signal: %d", signal_number);
    else
        text_print(status, sizeof(status), "ended by Cordon: %s", outcome ? outcome : "failed");
    const char *complaint = reason ? reason : status;
    return event("end", json_pack("{si sb ss ss*}", "exitCode", code, "exited", exited, "status", status, "error",
                                  code ? complaint : NULL));
}

static int produce_output(struct request *request)
{
    enum cordon_stream stream;
    const void *bytes;
    int size = cordon_logs_read(request->logs, &stream, &bytes, &request->error);
    if (size < 0)
        return size;
    if (size > 0) {
        const char *name = stream == CORDON_STDERR ? "stderr" : "stdout";
        return reply_emit(request, event("data", json_pack("{so}", request->exec_has_terminal ? "pty" : name,
                                                           fields_encode_base64(bytes, (size_t)size))));
    }
    const cordon_result *result = cordon_logs_result(request->logs);
    if (!result)
        return fail(&request->error, CORDON_ERROR_GONE, "the sandbox ended before the command did");
    if (text_equal(cordon_result_text(result, "outcome"), "timeout"))
        return fail(&request->error, CORDON_ERROR_TIMEOUT, "the command passed its own time limit, or its template's");
    /* A sandbox is recorded as ending before its commands are killed. */
    if (!text_equal(cordon_result_text(result, "outcome"), "exited") && envd_ending_check(request) < 0)
        return request_failed(request);
    return reply_emit(request, end_event(result)) < 0 ? request_failed(request) : 1;
}

static int open_logs(struct request *request, unsigned flags)
{
    request->logs = cordon_logs_open(request->sandbox, request->exec_id,
                                     flags | CORDON_LOGS_FOLLOW | CORDON_LOGS_LOSSLESS, &request->error);
    return request->logs ? 0 : request_failed(request);
}

static int stream_events(struct request *request, int pid)
{
    request->stream.keepalive = event("keepalive", json_object());
    int status = reply_emit(request, event("start", json_pack("{si}", "pid", pid)));
    return status < 0 ? status : reply_stream(request, cordon_logs_fd(request->logs), produce_output);
}

static int read_size(json_t *pty, unsigned *rows, unsigned *columns, cordon_error *error)
{
    static const struct field pty_fields[] = { { "size", FIELD_OBJECT, true }, { 0 } };
    static const struct field size_fields[] = { { "rows", .type = FIELD_COUNT },
                                                { "cols", .type = FIELD_COUNT },
                                                { 0 } };
    int status = fields_check(pty, pty_fields, error);
    json_t *size = json_object_get(pty, "size");
    if (status < 0 || (status = fields_check(size, size_fields, error)) < 0)
        return status;
    *rows = fields_count(size, "rows");
    *columns = fields_count(size, "cols");
    return 0;
}

static int connect_streams(cordon_command *command, const json_t *body, cordon_error *error)
{
    json_t *pty = json_object_get(body, "pty");
    unsigned rows;
    unsigned columns;
    if (!pty)
        return cordon_command_set(command, "keep_stdin",
                                  json_is_false(json_object_get(body, "stdin")) ? "false" : "true", error);
    int status = read_size(pty, &rows, &columns, error);
    return status < 0 ? status : cordon_command_set_terminal(command, rows, columns, error);
}

/* As in E2B, the call's deadline is the process's, whether or not its client stays. */
static int set_deadline(struct request *request, cordon_command *command)
{
    const char *stated = request_header(request, "Connect-Timeout-Ms");
    char text[QUANTITY_TEXT_SIZE];
    uint64_t timeout_ms = 0;
    if (stated && parse_count(stated, &timeout_ms, NULL) < 0)
        return fail(&request->error, CORDON_ERROR_INVALID, "Connect-Timeout-Ms must be a whole number");
    return timeout_ms ? cordon_command_set(command, "timeout", format_duration(timeout_ms, text), &request->error) : 0;
}

static cordon_command *read_command(json_t *body, cordon_error *error)
{
    static const struct field fields[] = {
        { "process", FIELD_OBJECT, true },
        { "pty", .type = FIELD_OBJECT },
        { "tag", .type = FIELD_TEXT },
        { "stdin", .type = FIELD_SWITCH },
        { 0 },
    };
    static const struct field process_fields[] = {
        { "cmd", FIELD_TEXT, true },
        { "args", .type = FIELD_TEXTS },
        { "envs", .type = FIELD_TEXT_MAP },
        { "cwd", .type = FIELD_TEXT },
        { 0 },
    };
    if (fields_check(body, fields, error) < 0 ||
        fields_check(json_object_get(body, "process"), process_fields, error) < 0)
        return NULL;
    const json_t *process = json_object_get(body, "process");
    const char *tag = json_member_text(body, "tag");
    AUTO_COMMAND cordon_command *command = commands_make(
        json_member_text(process, "cmd"), json_object_get(process, "args"), json_object_get(process, "envs"), error);
    if (!command || connect_streams(command, body, error) < 0 ||
        (tag && tag[0] && cordon_command_set(command, "label", tag, error) < 0))
        return NULL;
    return take_pointer(&command);
}

int envd_start(struct request *request)
{
    AUTO_JSON json_t *result = NULL;
    AUTO_COMMAND cordon_command *command = read_command(request->body, &request->error);
    const char *cwd = json_member_text(json_object_get(request->body, "process"), "cwd");
    if (!command || e2b_user_apply(request, command, cwd) < 0 || set_deadline(request, command) < 0 ||
        commands_start_detached(request, command, true, &result) < 0)
        return request_failed(request);
    if (result) {
        const char *reason = json_member_text(result, "error");
        return fail(&request->error, CORDON_ERROR_INVALID, "%s", reason ? reason : "the command could not be started");
    }
    /* The logs come last: until they are opened the exec is not forgotten, however many others end meanwhile. */
    AUTO_JSON json_t *id = json_string(request->exec_id);
    int pid = find_exec(request, "id", id, true);
    return pid < 0 || open_logs(request, 0) < 0 ? request_failed(request) : stream_events(request, pid);
}

int envd_connect(struct request *request)
{
    int pid = select_exec(request, request->body, selection_fields);
    return pid < 0 || open_logs(request, CORDON_LOGS_FROM_NOW) < 0 ? request_failed(request)
                                                                   : stream_events(request, pid);
}

static json_t *describe_process(const json_t *exec)
{
    const json_t *argv = json_object_get(exec, "argv");
    json_t *arguments = json_deep_copy(argv);
    json_array_remove(arguments, 0);
    return json_pack("{sO ss* s{sO so sO ss*}}", "pid", json_object_get(exec, "pid"), "tag",
                     json_member_text(exec, "label"), "config", "cmd", json_array_get(argv, 0), "args", arguments,
                     "envs", json_object_get(exec, "env"), "cwd", json_member_text(exec, "cwd"));
}

int envd_list(struct request *request)
{
    AUTO_JSON json_t *execs = list_execs(request, CORDON_PS_ENV);
    AUTO_JSON json_t *processes = json_array();
    size_t index;
    json_t *exec;
    if (!execs)
        return request_failed(request);
    json_array_foreach (execs, index, exec)
        if (is_listed(exec) && json_array_append_new(processes, describe_process(exec)) < 0)
            return fail_memory(&request->error);
    return reply_json(request, MHD_HTTP_OK, json_pack("{sO}", "processes", processes));
}

static int send_input(struct request *request, const json_t *input)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    cordon_error *error = &request->error;
    const char *way = request->exec_has_terminal ? "pty" : "stdin";
    const char *encoded = json_member_text(input, way);
    if (!encoded)
        return fail(error, CORDON_ERROR_INVALID, "this process takes its input as '%s'", way);
    int status = fields_decode_base64(encoded, &bytes, error);
    if (status == 0)
        status = cordon_sandbox_send_input(request->sandbox, request->exec_id, bytes.data, bytes.size, error);
    if (status == -CORDON_ERROR_CONFLICT)
        return fail(error, CORDON_ERROR_INVALID, "the process's stdin is closed, or it was not started with stdin");
    return status;
}

int envd_send_input(struct request *request)
{
    static const struct field fields[] = { { "process", FIELD_OBJECT, true }, { "input", FIELD_OBJECT, true }, { 0 } };
    if (select_exec(request, request->body, fields) < 0)
        return request_failed(request);
    return reply_done(request, send_input(request, json_object_get(request->body, "input")));
}

int envd_take_input(struct request *request)
{
    static const struct field events[] = { { "start", .type = FIELD_OBJECT },
                                           { "data", .type = FIELD_OBJECT },
                                           { "keepalive", .type = FIELD_OBJECT },
                                           { 0 } };
    static const struct field data_fields[] = { { "input", FIELD_OBJECT, true }, { 0 } };
    cordon_error *error = &request->error;
    if (tenant_is_revoked(&request->tenant))
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "the token has been revoked");
    if (fields_check(request->body, events, error) < 0)
        return request_failed(request);
    if (json_object_size(request->body) != 1)
        return fail(error, CORDON_ERROR_INVALID, "each message needs one of 'start', 'data' and 'keepalive'");
    json_t *start = json_object_get(request->body, "start");
    json_t *data = json_object_get(request->body, "data");
    if (start)
        return select_exec(request, start, selection_fields);
    if (!data)
        return 0;
    if (!request->exec_id[0])
        return fail(error, CORDON_ERROR_INVALID, "'start' must name a process before any 'data'");
    return fields_check(data, data_fields, error) < 0 ? request_failed(request)
                                                      : send_input(request, json_object_get(data, "input"));
}

int envd_end_input(struct request *request)
{
    return reply_single(request, json_object());
}

int envd_close_stdin(struct request *request)
{
    if (select_exec(request, request->body, selection_fields) < 0)
        return request_failed(request);
    return reply_done(request, cordon_sandbox_close_input(request->sandbox, request->exec_id, &request->error));
}

int envd_send_signal(struct request *request)
{
    static const struct field fields[] = { { "process", FIELD_OBJECT, true }, { "signal", FIELD_TEXT, true }, { 0 } };
    if (select_exec(request, request->body, fields) < 0)
        return request_failed(request);
    const char *name = json_member_text(request->body, "signal");
    if (text_equal(name, "SIGNAL_SIGKILL"))
        return reply_done(request, cordon_sandbox_kill(request->sandbox, request->exec_id, &request->error));
    if (text_equal(name, "SIGNAL_SIGTERM"))
        return reply_done(request, cordon_sandbox_signal(request->sandbox, request->exec_id, SIGTERM, &request->error));
    return fail(&request->error, CORDON_ERROR_INVALID, "'signal' must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
}

int envd_update(struct request *request)
{
    static const struct field fields[] = { { "process", FIELD_OBJECT, true }, { "pty", FIELD_OBJECT, true }, { 0 } };
    unsigned rows;
    unsigned columns;
    if (select_exec(request, request->body, fields) < 0 ||
        read_size(json_object_get(request->body, "pty"), &rows, &columns, &request->error) < 0)
        return request_failed(request);
    return reply_done(request,
                      cordon_sandbox_resize(request->sandbox, request->exec_id, rows, columns, &request->error));
}
