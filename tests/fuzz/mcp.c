/* One line from an MCP client, up to the call of a tool. The tools here run nothing: they check that their arguments
 * are what the real ones count on. */
#include "fuzz.h"

#include "apps/mcp/change_tools.h"
#include "apps/mcp/command_tools.h"
#include "apps/mcp/file_tools.h"
#include "apps/mcp/rpc.h"
#include "apps/mcp/tools.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

static int answers;

static void check_text(const json_t *arguments, const char *name, bool required)
{
    const json_t *value = json_object_get(arguments, name);
    if (required || (value && !json_is_null(value)))
        REQUIRE(json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value));
}

#define TOOL(name, checks)                                                                                             \
    int name(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error)                    \
    {                                                                                                                  \
        (void)session, (void)id, (void)error, (checks);                                                                \
        REQUIRE(json_integer_value(json_object_get(arguments, "offset")) >= 0);                                        \
        REQUIRE(json_integer_value(json_object_get(arguments, "timeout_seconds")) >= 0);                               \
        answers++;                                                                                                     \
        return 0;                                                                                                      \
    }

TOOL(command_tools_run, (check_text(arguments, "command", true), check_text(arguments, "cwd", false)))
TOOL(file_tools_read, check_text(arguments, "path", true))
TOOL(file_tools_write, (check_text(arguments, "path", true), REQUIRE(json_member_text(arguments, "content"))))
TOOL(file_tools_list, check_text(arguments, "path", false))
TOOL(change_tools_diff_stage, REQUIRE(session->staged))
TOOL(change_tools_diff_step, (check_text(arguments, "step", false), REQUIRE(!session->staged)))
TOOL(change_tools_undo, (check_text(arguments, "step", false), REQUIRE(!session->staged)))

/* Whatever a message quotes of the request, it must make valid JSON, under the same id. MCP allows no fraction in an
 * id, and one is echoed to 15 digits. */
static void check_reply(json_t *id, const cordon_error *error)
{
    fuzz_check_error(error);
    AUTO_FREE char *text =
        json_finish(json_pack("{sO so}", "id", id ? id : json_null(), "message", json_text(error->message)), NULL);
    REQUIRE(text && !strchr(text, '\n'));
    AUTO_JSON json_t *again = json_loads(text, JSON_ALLOW_NUL, NULL);
    REQUIRE(again && (!id || json_is_real(id) || json_equal(id, json_object_get(again, "id"))));
}

void session_answer_error(struct mcp_session *session, json_t *id, const cordon_error *error)
{
    (void)session;
    check_reply(id, error);
    answers++;
}

void fuzz_mcp(struct cursor input)
{
    AUTO(rpc_free) struct rpc request;
    cordon_error error;
    int code = rpc_parse(input, &request, &error);
    REQUIRE(!request.id || json_is_string(request.id) || json_is_number(request.id));
    if (code)
        check_reply(request.id, &error);
    if (code || !request.id || !text_equal(request.method, "tools/call"))
        return;
    struct mcp_session session = { .staged = input.left % 2 };
    answers = 0;
    if (tools_call(&session, request.id, request.params, &error) < 0)
        session_answer_error(&session, request.id, &error);
    REQUIRE(answers == 1);
}
