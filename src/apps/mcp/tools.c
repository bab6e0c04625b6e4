#include "apps/mcp/tools.h"

#include "apps/mcp/arguments.h"
#include "apps/mcp/change_tools.h"
#include "apps/mcp/command_tools.h"
#include "apps/mcp/file_tools.h"
#include "apps/mcp/search_tool.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_PARAMETERS = 7 };

#define PATH_WORDS "Absolute, or from the directory that the sandbox starts in, wherever the shell has gone since."
#define WAIT_WORDS "Answer after this long with the output so far, if it still runs. Many clients give up at 60."

static const struct tool {
    const char *name, *title, *description;
    int (*call)(struct request *request, const json_t *arguments, cordon_error *error);
    bool read_only, idempotent, open_world, needs_stage, needs_steps;
    struct parameter parameters[MAX_PARAMETERS + 1];
} tools[] = {
    { "run_command", "Run a command",
      "Run a shell command in the sandbox, with bash if there is one. The directory (cd) and exported variables carry "
      "over to the next call; functions, options and other variables do not. There is no terminal, so nothing can "
      "prompt or open an editor: pass flags such as -m and -y. A command that outlasts the call goes on, and the "
      "answer has its id for read_output. Start a server or a watcher with background, not with &, which loses its "
      "output. Of each stream the first 8 KiB and the last 24 KiB are returned.",
      command_tools_run, .open_world = true,
      .parameters = { { "command", PARAMETER_TEXT, true, "The shell command." },
                      { "cwd", PARAMETER_TEXT, false, "A directory for this command alone. " PATH_WORDS },
                      { "stdin", PARAMETER_BYTES, false, "Its standard input; empty by default." },
                      { "timeout_seconds", PARAMETER_COUNT, false,
                        "Kill it after this long: by default 600, or never in the background, and never later than "
                        "the policy allows." },
                      { "background", PARAMETER_SWITCH, false,
                        "Answer after a second, and leave it running. Its cd and export do not carry over." },
                      { "wait_seconds", PARAMETER_COUNT, false, WAIT_WORDS },
                      { "shell", PARAMETER_TEXT, false,
                        "Any name, for a shell with a directory and variables of its own. Use one if other agents "
                        "share this sandbox." } } },
    { "read_output", "Read a command's output",
      "Get the new output of a command that run_command left running, and its exit status once it has ended. It waits "
      "for the end as run_command did. With no id, list those commands.",
      command_tools_read_output, .read_only = true,
      .parameters = { { "id", PARAMETER_COUNT, false, "The id that run_command gave." },
                      { "wait_seconds", PARAMETER_COUNT, false, WAIT_WORDS },
                      { "from_start", PARAMETER_SWITCH, false, "Also give the output that was read before." } } },
    { "stop_command", "Stop a command",
      "Kill a command that run_command left running, with all that it started, and get the rest of its output.",
      command_tools_stop, .idempotent = true,
      .parameters = { { "id", PARAMETER_COUNT, true, "The id that run_command gave." } } },
    { "read_file", "Read a file", "Read a text file in the sandbox, up to 64 KiB at a time.", file_tools_read,
      .read_only = true,
      .parameters = { { "path", PARAMETER_TEXT, true, PATH_WORDS },
                      { "offset", PARAMETER_COUNT, false, "The byte to start from." } } },
    { "read_image", "Look at an image", "Look at a PNG, JPEG, GIF or WebP image in the sandbox, of up to 3.75 MiB.",
      file_tools_read_image, .read_only = true, .parameters = { { "path", PARAMETER_TEXT, true, PATH_WORDS } } },
    { "write_file", "Write a file",
      "Create or replace a file in the sandbox, with any missing folders. To change part of one, use edit_file.",
      file_tools_write, .idempotent = true,
      .parameters = { { "path", PARAMETER_TEXT, true, PATH_WORDS },
                      { "content", PARAMETER_BYTES, true, "The whole of the new file." } } },
    { "edit_file", "Edit a file",
      "Replace exact text in a file. Nothing changes unless old_string is found just once, or replace_all is set. The "
      "file keeps its other bytes, its mode and its line ends: write \\n even where it has \\r\\n.",
      file_tools_edit,
      .parameters = { { "path", PARAMETER_TEXT, true, PATH_WORDS },
                      { "old_string", PARAMETER_BYTES, true,
                        "The text to replace, with its indentation, and enough around it to be unique." },
                      { "new_string", PARAMETER_BYTES, true, "What takes its place; empty to delete it." },
                      { "replace_all", PARAMETER_SWITCH, false, "Replace every match." } } },
    { "list_directory", "List a folder", "List a folder in the sandbox, by default the one that it starts in.",
      file_tools_list, .read_only = true, .parameters = { { "path", PARAMETER_TEXT, false, PATH_WORDS } } },
    { "search", "Search files",
      "Search a folder and all beneath it. With a pattern, get the matching lines of text files as PATH:LINE:TEXT. "
      "With none, get the paths of the files that match the glob. Folders named .git, node_modules and .venv are left "
      "out, unless path is in one.",
      search_tool_search, .read_only = true,
      .parameters = { { "pattern", PARAMETER_TEXT, false, "A regular expression, as for grep -P, within one line." },
                      { "glob", PARAMETER_TEXT, false, "Only files like this: *.py, *.{c,h} or src/**/test_*." },
                      { "path", PARAMETER_TEXT, false, "The folder or file to search. " PATH_WORDS },
                      { "literal", PARAMETER_SWITCH, false, "The pattern is plain text." },
                      { "ignore_case", PARAMETER_SWITCH, false, "Of the pattern." },
                      { "max_results", PARAMETER_COUNT, false, "200 by default." } } },
    { "diff", "Show the changes", "Show the staged changes to the workspace, as a unified diff.",
      change_tools_diff_stage, .read_only = true, .needs_stage = true },
    { "diff", "Show the changes",
      "Show what one step changed, as a unified diff. Each command, write or edit that changes the workspace is a "
      "step.",
      change_tools_diff_step, .read_only = true, .needs_steps = true,
      .parameters = { { "step", PARAMETER_TEXT, false, "Its id; by default the last step." } } },
    { "undo", "Undo a step",
      "Take back what the last command, write or edit changed in the workspace, deletions included. Each further call "
      "goes one step further back. It changes nothing while a command runs, or if the user has changed the same files "
      "since.",
      change_tools_undo, .needs_steps = true,
      .parameters = { { "step", PARAMETER_TEXT, false, "To redo: the id that the last undo gave." } } },
};

static json_t *describe(const struct tool *tool, const struct revision *revision)
{
    json_t *annotations = NULL;
    if (revision->has_annotations)
        annotations = json_pack("{ss sb sb sb sb}", "title", tool->title, "readOnlyHint", tool->read_only,
                                "destructiveHint", !tool->read_only, "idempotentHint",
                                tool->read_only || tool->idempotent, "openWorldHint", tool->open_world);
    return json_pack("{ss ss* ss so so*}", "name", tool->name, "title", revision->has_titles ? tool->title : NULL,
                     "description", tool->description, "inputSchema", arguments_schema(tool->parameters), "annotations",
                     annotations);
}

static bool is_offered(const struct mcp_session *session, const struct tool *tool)
{
    return session->staged ? !tool->needs_steps : !tool->needs_stage;
}

json_t *tools_list(const struct request *request)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (is_offered(request->session, &tools[i]))
            json_array_append_new(list, describe(&tools[i], request->revision));
    return list;
}

int tools_call(struct request *request, const json_t *params, cordon_error *error)
{
    const char *name = json_member_text(params, "name");
    json_t *arguments = json_object_get(params, "arguments");
    for (const struct tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
        if (!text_equal(tool->name, name) || !is_offered(request->session, tool))
            continue;
        if (arguments_check(tool->name, tool->parameters, arguments, error) < 0 ||
            tool->call(request, arguments, error) < 0)
            request_answer_error(request, error);
        return 0;
    }
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no tool '%.80s'", name ? name : "");
}
