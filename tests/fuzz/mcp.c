/* One line from an MCP client, up to the call of a tool. The tools here run nothing: they check that their arguments
 * are what the real ones count on. The same bytes also serve as a shell's reports, and as a file with an edit. */
#include "fuzz.h"

#include "apps/mcp/change_tools.h"
#include "apps/mcp/command_tools.h"
#include "apps/mcp/file_tools.h"
#include "apps/mcp/raw_json.h"
#include "apps/mcp/search_tool.h"
#include "apps/mcp/shell_state.h"
#include "apps/mcp/text_edit.h"
#include "apps/mcp/tools.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

static int answers;

static void check_arguments(const json_t *arguments)
{
    static const char *const texts[] = { "command", "cwd", "shell", "path", "pattern", "glob", "step" };
    static const char *const counts[] = { "offset", "timeout_seconds", "wait_seconds", "id", "max_results" };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const json_t *value = json_object_get(arguments, texts[i]);
        REQUIRE(!value || (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value)));
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const json_t *value = json_object_get(arguments, counts[i]);
        REQUIRE(!value || (json_is_integer(value) && json_integer_value(value) >= 0));
    }
}

#define HAS(name) json_member_text(arguments, name)
#define TOOL(name, condition)                                                                                          \
    int name(struct request *request, const json_t *arguments, cordon_error *error)                                    \
    {                                                                                                                  \
        (void)request, (void)error;                                                                                    \
        check_arguments(arguments);                                                                                    \
        REQUIRE(condition);                                                                                            \
        answers++;                                                                                                     \
        return 0;                                                                                                      \
    }

TOOL(command_tools_run, HAS("command"))
TOOL(command_tools_read_output, !HAS("command"))
TOOL(command_tools_stop, json_object_get(arguments, "id"))
TOOL(file_tools_read, HAS("path"))
TOOL(file_tools_read_image, HAS("path"))
TOOL(file_tools_write, HAS("path") && HAS("content"))
TOOL(file_tools_edit, HAS("path") && HAS("old_string") && HAS("new_string"))
TOOL(file_tools_list, json_object_size(arguments) <= 1)
TOOL(search_tool_search, !HAS("command"))
TOOL(change_tools_diff_stage, request->session->staged)
TOOL(change_tools_diff_step, !request->session->staged)
TOOL(change_tools_undo, !request->session->staged)

/* An id is copied into the answer unparsed, so it must be one JSON value, on one line. */
static void check_id(const char *id)
{
    if (!id)
        return;
    AUTO_FREE char *text = text_format("[%s]", id);
    REQUIRE(text && !strchr(text, '\n'));
    raw_json_replace_lone_surrogates(text, strlen(text));
    AUTO_JSON json_t *list = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(json_array_size(list) == 1 && rpc_is_id(id, json_array_get(list, 0)));
}

void request_answer_error(struct request *request, const cordon_error *error)
{
    (void)request;
    fuzz_check_error(error);
    answers++;
}

static void check_message(struct cursor text)
{
    AUTO(rpc_free) struct rpc rpc;
    cordon_error error;
    int code = rpc_parse(text, &rpc, &error);
    check_id(rpc.id);
    check_id(rpc.progress_token);
    if (code)
        fuzz_check_error(&error);
    else if (rpc.method)
        REQUIRE(!rpc.id == !json_object_get(rpc.message, "id"));
    if (code || !rpc.id || !text_equal(rpc.method, "tools/call"))
        return;
    struct mcp_session session = { .staged = text.left % 2 };
    struct request request = { .session = &session };
    answers = 0;
    if (tools_call(&request, rpc.params, &error) < 0)
        request_answer_error(&request, &error);
    REQUIRE(answers == 1);
}

/* What Jansson reads as an array falls into the same elements, and what it accepts has no lone surrogate. */
static void check_batch(struct cursor text)
{
    AUTO(buffer_free) struct buffer copy = { 0 };
    buffer_add(&copy, text.at, text.left);
    AUTO_JSON json_t *parsed = memchr(copy.data, '\0', copy.size) ? NULL : json_loadb(copy.data, copy.size, 0, NULL);
    REQUIRE(!raw_json_replace_lone_surrogates(copy.data, copy.size) || !parsed);
    size_t count = 0;
    bool is_array = raw_json_enter_array(&text);
    for (struct cursor element; is_array && raw_json_next(&text, &element); count++)
        check_message(element);
    REQUIRE(!json_is_array(parsed) || (is_array && count == json_array_size(parsed)));
}

static void check_outline(struct cursor text)
{
    struct raw_json_outline outline = { 0 };
    raw_json_outline_add(&outline, (const char *)text.at, text.left);
    AUTO_FREE char *id = rpc_find_id(cursor_over(outline.text.data, outline.text.size));
    check_id(id);
    buffer_free(&outline.text);
}

/* A change of a shell's state stays within its limits, and to make it again changes nothing. */
static void check_reports(struct cursor reports)
{
    AUTO(shell_state_free) struct shell_state state = { 0 };
    AUTO(buffer_free) struct buffer once = { 0 };
    AUTO(buffer_free) struct buffer twice = { 0 };
    shell_state_update(&state, reports, true, NULL);
    shell_state_write_script(&state, &once);
    shell_state_update(&state, reports, true, NULL);
    shell_state_write_script(&state, &twice);
    REQUIRE(once.size <= SHELL_STATE_MAX_BYTES && text_equal(once.data, twice.data));
    REQUIRE(!state.directory || state.directory[0] == '/');
}

/* An edit that replaces text with itself changes nothing but line ends, and only in a file that mixes them. */
static void check_edit(struct cursor input)
{
    struct cursor old_text = cursor_slice(&input, cursor_u8(&input) % 8);
    struct text_edit edit = { .old_text = old_text, .new_text = old_text, .replaces_all = input.left % 2 };
    AUTO(buffer_free) struct buffer edited = { 0 };
    if (input.failed || text_edit_apply(&edit, input, &edited, NULL) < 0)
        return;
    REQUIRE(edit.count == 1 || (edit.count > 1 && edit.replaces_all));
    if (!memchr(old_text.at, '\n', old_text.left) || !memchr(input.at, '\r', input.left))
        REQUIRE(edited.size == input.left && memcmp(edited.data, input.at, input.left) == 0);
}

void fuzz_mcp(struct cursor input)
{
    check_message(input);
    check_batch(input);
    check_outline(input);
    check_reports(input);
    check_edit(input);
}
