#include "apps/server/builder/template_shell.h"

#include "apps/common/capture.h"
#include "apps/common/handles.h"
#include "apps/server/sandboxes/commands.h"
#include "apps/server/sandboxes/e2b.h"
#include "os/clock.h"

#include <poll.h>
#include <string.h>

enum { CHECK_MS = 250, RETRY_MS = 50, READY_MAX_MINUTES = 5, LAST_OUTPUT_BYTES = 800, ANSWER_MAX_BYTES = 128 << 10 };

void template_shell_free(struct shell *shell)
{
    buffer_free(&shell->last_output);
}

cordon_command *template_shell_command(struct shell *shell, const char *const *argv, const char *user)
{
    cordon_error *error = &shell->request->error;
    const char *cwd = json_member_text(shell->settings, "cwd");
    AUTO_JSON json_t *rest = json_array();
    for (size_t i = 1; argv[i]; i++)
        if (json_array_append_new(rest, json_string_nocheck(argv[i])) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    AUTO_COMMAND cordon_command *command = commands_make(argv[0], rest, json_object_get(shell->settings, "env"), error);
    if (!user)
        user = json_member_text(shell->settings, "user");
    bool is_other = user && !text_equal(user, E2B_USER);
    if (!command || (is_other && cordon_command_set(command, "user", user, error) < 0) ||
        ((cwd || is_other) && cordon_command_set(command, "cwd", cwd ? cwd : "~", error) < 0))
        return NULL;
    return take_pointer(&command);
}

cordon_command *template_shell_text_command(struct shell *shell, const char *text, const char *user)
{
    return template_shell_command(shell, (const char *[]){ "/bin/bash", "-l", "-c", text, NULL }, user);
}

static int check_still_wanted(const struct shell *shell)
{
    struct request *request = shell->request;
    if (shell->log ? build_log_was_removed(shell->log) : request_client_has_gone(request))
        return fail(&request->error, CORDON_ERROR_GONE, shell->log ? "the template was deleted" : "the client left");
    if (tenant_is_revoked(&request->tenant))
        return fail(&request->error, CORDON_ERROR_GONE, "the token was revoked");
    return clock_now_ms() < shell->deadline_ms ? 0 : fail(&request->error, CORDON_ERROR_TIMEOUT, "it took too long");
}

static void take_output(struct shell *shell, const char *bytes, size_t size)
{
    struct buffer *last = &shell->last_output;
    if (shell->log)
        build_log_output(shell->log, bytes, size);
    buffer_add(last, bytes, size);
    if (last->size > LAST_OUTPUT_BYTES)
        buffer_drop_front(last, last->size - LAST_OUTPUT_BYTES);
}

static int judge(struct shell *shell, const cordon_result *result)
{
    struct buffer *last = &shell->last_output;
    const char *outcome = cordon_result_text(result, "outcome");
    const char *reason = cordon_result_text(result, "error");
    cordon_error *error = &shell->request->error;
    int status = cordon_result_status(result);
    if (shell->log)
        build_log_output(shell->log, "", 0);
    while (last->size && last->data[last->size - 1] == '\n')
        buffer_truncate(last, last->size - 1);
    if (status != 0 && (reason || !text_equal(outcome, "exited")))
        error_set(error, CORDON_ERROR_INVALID, "%s", reason ? reason : outcome);
    else if (status != 0)
        error_set(error, CORDON_ERROR_INVALID, "exit status %d%s%s", status, last->size ? "\n" : "",
                  last->size ? last->data : "");
    return status;
}

static int await_result(struct shell *shell, struct capture *capture, struct buffer *answer)
{
    cordon_error *error = &shell->request->error;
    AUTO_FREE char *piece = malloc(CAPTURE_PIECE_BYTES);
    int status = piece ? 0 : fail_memory(error);
    buffer_truncate(&shell->last_output, 0);
    while (status == 0 && !capture_result(capture) && (status = check_still_wanted(shell)) == 0) {
        enum cordon_stream stream;
        int size = capture_read(capture, &stream, piece, error);
        if (size < 0)
            return size;
        if (size > 0 && answer && stream == CORDON_STDOUT)
            buffer_add(answer, piece, (size_t)size);
        else if (size > 0)
            take_output(shell, piece, (size_t)size);
        else if (!capture_result(capture))
            poll(&(struct pollfd){ capture_fd(capture), POLLIN, 0 }, 1, CHECK_MS);
        if (answer && (answer->failed || answer->size > ANSWER_MAX_BYTES))
            return fail(error, CORDON_ERROR_LIMIT, "the value is over %d bytes", ANSWER_MAX_BYTES);
    }
    return status < 0 ? status : judge(shell, capture_result(capture));
}

int template_shell_run(struct shell *shell, cordon_command *command, struct buffer *answer)
{
    struct request *request = shell->request;
    struct capture *capture = command ? capture_start(request->sandbox, command, &request->error) : NULL;
    int status = capture ? await_result(shell, capture, answer) : request_failed(request);
    capture_free(capture);
    cordon_command_free(command);
    return status;
}

/* Passes on what the start command writes for a moment, and fails if it has. */
static int follow_start(struct shell *shell, cordon_logs **logs)
{
    cordon_error *error = &shell->request->error;
    struct pollfd readable = { *logs ? cordon_logs_fd(*logs) : -1, POLLIN, 0 };
    for (uint64_t end_ms = clock_now_ms() + RETRY_MS; poll(&readable, 1, RETRY_MS) > 0 && clock_now_ms() <= end_ms;) {
        enum cordon_stream stream;
        const void *bytes;
        int size = cordon_logs_read(*logs, &stream, &bytes, error);
        if (size < 0)
            return size;
        if (size > 0) {
            take_output(shell, bytes, (size_t)size);
            continue;
        }
        const cordon_result *result = cordon_logs_result(*logs);
        if (result && judge(shell, result) != 0) {
            error_prefix(error, "the start command failed");
            return -error->code;
        }
        cordon_logs_free(take_pointer(logs));
        break;
    }
    return 0;
}

static int spawn_start(struct shell *shell, const char *text, cordon_logs **logs)
{
    struct request *request = shell->request;
    AUTO_JSON json_t *result = NULL;
    AUTO_COMMAND cordon_command *command = template_shell_text_command(shell, text, NULL);
    if (!command || commands_start_detached(request, command, true, &result) < 0)
        return request_failed(request);
    if (result)
        return fail(&request->error, CORDON_ERROR_INVALID, "the start command failed: %s",
                    json_member_text(result, json_member_text(result, "error") ? "error" : "outcome"));
    *logs = cordon_logs_open(request->sandbox, request->exec_id, CORDON_LOGS_FOLLOW, &request->error);
    return *logs ? 0 : request_failed(request);
}

int template_shell_start(struct shell *shell)
{
    const char *start = json_member_text(shell->settings, "start");
    const char *ready = json_member_text(shell->settings, "ready");
    cordon_error *error = &shell->request->error;
    AUTO_LOGS cordon_logs *logs = NULL;
    AUTO(template_shell_free)
    struct shell probe = { shell->request, shell->settings, shell->log,
                           .deadline_ms = clock_now_ms() + (uint64_t)READY_MAX_MINUTES * 60000 };
    buffer_truncate(&shell->last_output, 0);
    int status = start ? spawn_start(shell, start, &logs) : 0;
    for (int unready = 1; status == 0 && unready;) {
        unready = ready ? template_shell_run(&probe, template_shell_text_command(&probe, ready, NULL), NULL) : 0;
        if (unready == -CORDON_ERROR_TIMEOUT)
            return fail(error, CORDON_ERROR_TIMEOUT, "the ready command '%.200s' did not succeed in %d minutes", ready,
                        READY_MAX_MINUTES);
        status = unready < 0 ? unready : unready || logs ? follow_start(shell, &logs) : 0;
    }
    return status < 0 ? status : request_forget_failure(shell->request);
}
