#include "apps/mcp/session.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <string.h>

static void send_message(struct mcp_session *session, json_t *id, const char *kind, json_t *value)
{
    AUTO_FREE char *text =
        json_finish(json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id ? id : json_null(), kind, value), NULL);
    AUTO_FREE char *line = text ? text_format("%s\n", text) : NULL;
    session->ended |= !line || write_all(STDOUT_FILENO, line, strlen(line)) < 0;
}

void session_respond(struct mcp_session *session, json_t *id, json_t *result)
{
    send_message(session, id, "result", result);
}

void session_respond_error(struct mcp_session *session, json_t *id, int code, const char *message)
{
    send_message(session, id, "error", json_pack("{si so}", "code", code, "message", json_text(message)));
}

void session_answer(struct mcp_session *session, json_t *id, struct buffer *text, bool failed)
{
    session_respond(session, id,
                    json_pack("{s[{ss so}] sb}", "content", "type", "text", "text",
                              json_text_sized(text->data, text->size), "isError", failed));
    buffer_free(text);
}

void session_answer_error(struct mcp_session *session, json_t *id, const cordon_error *error)
{
    struct buffer text = { 0 };
    int cause = error->system_errno;
    buffer_add_text(&text, error->message);
    if (cause == EROFS || cause == EACCES || cause == EPERM || cause == EBUSY || cause == ENOENT)
        buffer_add_format(&text, "\nThe sandbox's policy may be the cause. %s", session->policy_words);
    session_answer(session, id, &text, true);
}
