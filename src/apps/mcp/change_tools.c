#include "apps/mcp/change_tools.h"

#include "api/steps.h"
#include "apps/common/report.h"
#include "apps/mcp/arguments.h"
#include "apps/mcp/shell.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/filesystem.h"

enum { MAX_NAMED_PATHS = 20 };

static int add_patch(struct buffer *text, int patch, cordon_error *error)
{
    off_t size = lseek(patch, 0, SEEK_END);
    char *room = buffer_reserve(text, SESSION_MAX_REPLY_BYTES);
    ssize_t got = room ? pread(patch, room, SESSION_MAX_REPLY_BYTES, 0) : -1;
    if (got < 0)
        return fail_errno(error, "read the diff");
    buffer_commit(text, (size_t)got);
    if (size > got)
        buffer_add_format(text, "\n[truncated: the diff has %jd bytes]\n", (intmax_t)size);
    return 0;
}

int change_tools_diff_stage(struct request *request, const json_t *arguments, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO_CLOSE int patch = filesystem_open_memory("diff", NULL, 0);
    (void)arguments;
    if (patch < 0)
        return fail_errno(error, "make room for the diff");
    AUTO_JSON json_t *report = report_parse(
        cordon_stage_diff(cordon_sandbox_id(request->session->sandbox), CORDON_DIFF_TERMINAL, patch, error), error);
    if (!report || add_patch(&text, patch, error) < 0)
        return -error->code;
    size_t held_back = json_array_size(json_object_get(report, "held_back"));
    if (held_back)
        buffer_add_format(&text, "[%zu changes to protected paths will be held back]\n", held_back);
    if (!text.size)
        buffer_add_text(&text, "[no changes]\n");
    request_answer(request, &text, false);
    return 0;
}

/* Returns how many there are. */
static size_t add_not_undone(struct buffer *text, const json_t *report, const char *lead)
{
    const json_t *list = json_object_get(report, "not_undone");
    for (size_t i = 0; i < json_array_size(list) && i < MAX_NAMED_PATHS; i++)
        buffer_add_format(text, "[%s: %.500s (%s)]\n", lead, json_member_text(json_array_get(list, i), "path"),
                          report_not_undone_reason(json_array_get(list, i)));
    if (json_array_size(list) > MAX_NAMED_PATHS)
        buffer_add_format(text, "[%s: %zu more paths]\n", lead, json_array_size(list) - MAX_NAMED_PATHS);
    return json_array_size(list);
}

static const char *command_of(const json_t *report)
{
    const char *command = json_member_text(report, "command");
    return command ? shell_command_of(command) : "";
}

int change_tools_diff_step(struct request *request, const json_t *arguments, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO_CLOSE int patch = filesystem_open_memory("diff", NULL, 0);
    if (patch < 0)
        return fail_errno(error, "make room for the diff");
    AUTO_JSON json_t *report =
        report_parse(steps_diff_own(cordon_sandbox_id(request->session->sandbox), arguments_text(arguments, "step"),
                                    CORDON_DIFF_TERMINAL, patch, error),
                     error);
    if (!report)
        return -error->code;
    buffer_add_format(&text, "[step %s, with %zu changes: %s]\n", json_member_text(report, "id"),
                      json_array_size(json_object_get(report, "changes")), command_of(report));
    if (add_patch(&text, patch, error) < 0)
        return -error->code;
    add_not_undone(&text, report, "cannot be undone");
    request_answer(request, &text, false);
    return 0;
}

/* No command starts meanwhile, since this server answers one call at a time. */
static int require_no_process(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO_JSON json_t *execs = report_parse(cordon_sandbox_ps(sandbox, 0, error), error);
    if (!execs)
        return -error->code;
    for (size_t i = 0; i < json_array_size(execs); i++)
        if (!text_equal(json_member_text(json_array_get(execs, i), "state"), "finished"))
            return fail(error, CORDON_ERROR_CONFLICT,
                        "nothing was undone, because a command or a background process is still running in the "
                        "sandbox: end it first, with stop_command or kill");
    return 0;
}

int change_tools_undo(struct request *request, const json_t *arguments, cordon_error *error)
{
    struct buffer text = { 0 };
    if (require_no_process(request->session->sandbox, error) < 0)
        return -error->code;
    AUTO_JSON json_t *report = report_parse(
        steps_undo_own(cordon_sandbox_id(request->session->sandbox), arguments_text(arguments, "step"), error), error);
    if (!report)
        return -error->code;
    buffer_add_format(&text, "Undid %zu changes of step %s (%s).\n",
                      json_array_size(json_object_get(report, "changes")), json_member_text(report, "id"),
                      command_of(report));
    if (json_member_text(report, "step"))
        buffer_add_format(&text, "To take this back, call undo with the step %s.\n", json_member_text(report, "step"));
    bool is_partial = add_not_undone(&text, report, "not undone") > 0;
    request_answer(request, &text, is_partial);
    return 0;
}
