#include "apps/mcp/tools.h"

#include "apps/mcp/change_tools.h"
#include "apps/mcp/command_tools.h"
#include "apps/mcp/file_tools.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { MAX_PARAMETERS = 4 };

enum parameter_type { PARAMETER_TEXT, PARAMETER_BYTES, PARAMETER_COUNT };

struct parameter {
    const char *name;
    enum parameter_type type;
    bool required;
    const char *description;
};

#define PATH_PARAMETER(required)                                                                                       \
    {                                                                                                                  \
        "path", PARAMETER_TEXT, required, "Absolute, or from the working directory."                                   \
    }

static const struct tool {
    const char *name;
    const char *description;
    int (*call)(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error);
    bool read_only, needs_stage, needs_steps;
    struct parameter parameters[MAX_PARAMETERS + 1];
} tools[] = {
    { "run_command",
      "Run a shell command in the sandbox. Files and background processes stay between calls; the directory and "
      "variables do not. Of each stream the first 8 KiB and the last 24 KiB are returned.",
      command_tools_run,
      .parameters = { { "command", PARAMETER_TEXT, true, "The shell command." },
                      { "cwd", PARAMETER_TEXT, false, "The directory to run it in." },
                      { "stdin", PARAMETER_BYTES, false, "Its standard input; empty by default." },
                      { "timeout_seconds", PARAMETER_COUNT, false,
                        "600 by default, and never more than the policy allows." } } },
    { "read_file", "Read a text file in the sandbox, up to 64 KiB at a time.", file_tools_read, true,
      .parameters = { PATH_PARAMETER(true), { "offset", PARAMETER_COUNT, false, "The byte to start from." } } },
    { "write_file", "Create or replace a file in the sandbox, with any missing folders.", file_tools_write,
      .parameters = { PATH_PARAMETER(true), { "content", PARAMETER_BYTES, true, "The whole of the new file." } } },
    { "list_directory", "List a folder in the sandbox, by default the working directory.", file_tools_list, true,
      .parameters = { PATH_PARAMETER(false) } },
    { "diff", "Show the staged changes to the workspace, as a unified diff.", change_tools_diff_stage, true,
      .needs_stage = true },
    { "diff",
      "Show what one step changed, as a unified diff. Each command or write that changes the workspace is a step.",
      change_tools_diff_step, true, .needs_steps = true,
      .parameters = { { "step", PARAMETER_TEXT, false, "Its id; by default the last step." } } },
    { "undo",
      "Take back what the last command or write changed in the workspace, deletions included. Each further call goes "
      "one step further back. It changes nothing if the user has changed the same files since.",
      change_tools_undo, .needs_steps = true,
      .parameters = { { "step", PARAMETER_TEXT, false, "To redo: the id that the last undo gave." } } },
};

static json_t *describe(const struct tool *tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_object_set_new(properties, parameter->name,
                            json_pack("{ss ss}", "type", parameter->type == PARAMETER_COUNT ? "integer" : "string",
                                      "description", parameter->description));
        if (parameter->required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{ss ss s{ss so so sb} s{sb}}", "name", tool->name, "description", tool->description,
                     "inputSchema", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false, "annotations", "readOnlyHint", tool->read_only);
}

static bool is_offered(const struct mcp_session *session, const struct tool *tool)
{
    return session->staged ? !tool->needs_steps : !tool->needs_stage;
}

json_t *tools_list(const struct mcp_session *session)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (is_offered(session, &tools[i]))
            json_array_append_new(list, describe(&tools[i]));
    return list;
}

static int check_value(const struct parameter *parameter, const json_t *value, cordon_error *error)
{
    if (!value || json_is_null(value))
        return parameter->required ? fail(error, CORDON_ERROR_INVALID, "'%s' is required", parameter->name) : 0;
    if (parameter->type == PARAMETER_COUNT)
        return json_is_integer(value) && json_integer_value(value) >= 0
                   ? 0
                   : fail(error, CORDON_ERROR_INVALID, "'%s' must be a whole number, not below zero", parameter->name);
    if (!json_is_string(value))
        return fail(error, CORDON_ERROR_INVALID, "'%s' must be a string", parameter->name);
    if (parameter->type == PARAMETER_TEXT && strlen(json_string_value(value)) != json_string_length(value))
        return fail(error, CORDON_ERROR_INVALID, "'%s' cannot hold a NUL", parameter->name);
    return 0;
}

static int check_arguments(const struct tool *tool, json_t *arguments, cordon_error *error)
{
    const char *name;
    json_t *value;
    int status = 0;
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        return fail(error, CORDON_ERROR_INVALID, "the arguments must be an object");
    json_object_foreach (arguments, name, value) {
        const struct parameter *parameter = tool->parameters;
        while (parameter->name && strcmp(parameter->name, name) != 0)
            parameter++;
        if (!parameter->name)
            return fail(error, CORDON_ERROR_INVALID,
                        "%s has no argument '%.80s'; the sandbox's policy is the user's to set", tool->name, name);
    }
    for (const struct parameter *parameter = tool->parameters; status == 0 && parameter->name; parameter++)
        status = check_value(parameter, json_object_get(arguments, parameter->name), error);
    return status;
}

int tools_call(struct mcp_session *session, json_t *id, const json_t *params, cordon_error *error)
{
    const char *name = json_member_text(params, "name");
    json_t *arguments = json_object_get(params, "arguments");
    for (const struct tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
        if (!text_equal(tool->name, name) || !is_offered(session, tool))
            continue;
        if (check_arguments(tool, arguments, error) < 0 || tool->call(session, id, arguments, error) < 0)
            session_answer_error(session, id, error);
        return 0;
    }
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no tool '%.80s'", name ? name : "");
}
