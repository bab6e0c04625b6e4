#include "apps/mcp/request.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct batch {
    struct mcp_session *session;
    struct buffer answers;
    size_t holders; /* its open requests, and whoever still adds them */
};

static void send_line(struct mcp_session *session, const char *format, ...) PRINTF_LIKE(2, 3);

static void send_line(struct mcp_session *session, const char *format, ...)
{
    AUTO_FREE char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (size < 0)
        line = NULL;
    else
        line[size] = '\n';
    session->ended |= !line || write_all(STDOUT_FILENO, line, (size_t)size + 1) < 0;
}

struct batch *batch_open(struct mcp_session *session)
{
    struct batch *batch = malloc(sizeof(*batch));
    if (batch)
        *batch = (struct batch){ session, .holders = 1 };
    session->ended |= !batch;
    return batch;
}

void batch_close(struct batch *batch)
{
    if (--batch->holders)
        return;
    batch->session->ended |= batch->answers.failed;
    if (batch->answers.size && !batch->answers.failed)
        send_line(batch->session, "[%s]", batch->answers.data);
    buffer_free(&batch->answers);
    free(batch);
}

struct request *request_open(struct mcp_session *session, struct rpc *rpc, struct batch *batch)
{
    struct request *request = malloc(sizeof(*request));
    session->ended |= !request;
    if (!request)
        return NULL;
    *request = (struct request){ session->requests,
                                 session,
                                 batch,
                                 session->negotiated ? session->negotiated : revision_negotiate(NULL),
                                 take_pointer(&rpc->id),
                                 take_pointer(&rpc->progress_token),
                                 .had_lone_surrogate = rpc->had_lone_surrogate };
    if (batch)
        batch->holders++;
    return session->requests = request;
}

static void request_free(struct request *request)
{
    struct request **link = &request->session->requests;
    while (*link != request)
        link = &(*link)->next;
    *link = request->next;
    if (request->batch)
        batch_close(request->batch);
    free(request->id);
    free(request->progress_token);
    free(request);
}

void request_cancel(struct mcp_session *session, const json_t *id, bool timed_out)
{
    for (struct request *request = session->requests, *next; request; request = next) {
        next = request->next;
        if (id && !rpc_is_id(request->id, id))
            continue;
        request->cancelled(request->owner, timed_out);
        request_free(request);
    }
}

static void finish(struct request *request, const char *kind, json_t *value)
{
    struct mcp_session *session = request->session;
    AUTO(buffer_free) struct buffer answer = { 0 };
    AUTO_FREE char *text = json_finish(value, NULL);
    buffer_add_text(&answer, "{\"jsonrpc\":\"2.0\"");
    if (request->id || !session->omits_unknown_id)
        buffer_add_format(&answer, ",\"id\":%s", request->id ? request->id : "null");
    buffer_add_format(&answer, ",\"%s\":%s}", kind, text ? text : "");
    if (!text || answer.failed)
        session->ended = true;
    else if (request->batch)
        buffer_add_format(&request->batch->answers, "%s%s", request->batch->answers.size ? "," : "", answer.data);
    else
        send_line(session, "%s", answer.data);
    request_free(request);
}

json_t *request_server_info(void)
{
    return json_pack("{ss ss}", "name", "cordon", "version", cordon_version());
}

/* What every result of a stateless revision carries. */
static json_t *result_fields(void)
{
    return json_pack("{ss s{so}}", "resultType", "complete", "_meta", META_PREFIX "serverInfo", request_server_info());
}

void request_respond(struct request *request, json_t *result)
{
    if (request->revision->is_stateless)
        json_object_update_new(result, result_fields());
    finish(request, "result", result);
}

void request_refuse(struct request *request, int code, const char *message, json_t *data)
{
    finish(request, "error", json_pack("{si so so*}", "code", code, "message", json_text(message), "data", data));
}

static json_t *text_block(const struct buffer *text)
{
    return json_pack("{ss so}", "type", "text", "text", json_text_sized(text->data, text->size));
}

/* Notes get a block of their own, so that a model cannot take them for part of a file. */
void request_answer_block(struct request *request, json_t *block, bool failed)
{
    struct buffer *notes = &request->session->notes;
    json_t *content = json_pack("[o]", block);
    if (request->had_lone_surrogate)
        buffer_add_text(notes, "[cordon: this call held half of a UTF-16 surrogate pair, which became U+FFFD]\n");
    if (notes->size)
        json_array_append_new(content, text_block(notes));
    buffer_free(notes);
    request_respond(request, json_pack("{so sb}", "content", content, "isError", failed));
}

void request_answer(struct request *request, struct buffer *text, bool failed)
{
    request_answer_block(request, text_block(text), failed);
    buffer_free(text);
}

/* The words depend on the error alone, so they do not tell whether the host has a file that is hidden. */
void request_answer_error(struct request *request, const cordon_error *error)
{
    struct buffer text = { 0 };
    int cause = error->system_errno;
    buffer_add_text(&text, error->message);
    if (cause == EROFS || cause == EACCES || cause == EPERM || cause == EBUSY || cause == ENOENT)
        buffer_add_format(&text, "\nThe sandbox's policy may be the cause. %s", request->session->policy_words);
    request_answer(request, &text, true);
}

void request_send_progress(struct request *request, const struct buffer *message)
{
    AUTO_JSON json_t *value = json_text_sized(message->data, message->size);
    AUTO_FREE char *text = request->revision->has_progress_message ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    send_line(request->session,
              "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\","
              "\"params\":{\"progressToken\":%s,\"progress\":%" PRIu64 "%s%s}}",
              request->progress_token, ++request->progress, text ? ",\"message\":" : "", text ? text : "");
}

void request_end_subscription(struct request *request)
{
    json_t *result = result_fields();
    json_object_set_new(json_object_get(result, "_meta"), META_PREFIX "subscriptionId",
                        json_loads(request->id, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
    send_line(request->session,
              "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/subscriptions/acknowledged\","
              "\"params\":{\"_meta\":{\"" META_PREFIX "subscriptionId\":%s},\"notifications\":{}}}",
              request->id);
    finish(request, "result", result);
}
