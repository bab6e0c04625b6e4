#include "apps/mcp/methods.h"

#include "apps/mcp/raw_json.h"
#include "apps/mcp/request.h"
#include "apps/mcp/tools.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_BATCH_MESSAGES = 100 };

static void initialize(struct request *request, const json_t *params)
{
    struct mcp_session *session = request->session;
    if (request->batch) {
        request_refuse(request, RPC_INVALID_REQUEST, "initialize cannot be part of a batch", NULL);
        return;
    }
    session->negotiated = revision_negotiate(json_member_text(params, "protocolVersion"));
    session->omits_unknown_id = session->negotiated->omits_unknown_id;
    request_respond(request, json_pack("{ss s{s{}} so so}", "protocolVersion", session->negotiated->name,
                                       "capabilities", "tools", "serverInfo", request_server_info(), "instructions",
                                       json_text(session->policy_words)));
}

/* The same command line may make another sandbox next time, so nothing is for a cache to keep. */
static void respond_uncached(struct request *request, json_t *result)
{
    if (request->revision->is_stateless)
        json_object_update_new(result, json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
    request_respond(request, result);
}

static void discover(struct request *request, const json_t *params)
{
    (void)params;
    respond_uncached(request, json_pack("{so s{s{}} so}", "supportedVersions", revision_names(), "capabilities",
                                        "tools", "instructions", json_text(request->session->policy_words)));
}

static void ping(struct request *request, const json_t *params)
{
    (void)params;
    request_respond(request, json_object());
}

static void subscribe(struct request *request, const json_t *params)
{
    (void)params;
    request_end_subscription(request);
}

static void list_tools(struct request *request, const json_t *params)
{
    if (json_is_string(json_object_get(params, "cursor")))
        request_refuse(request, RPC_INVALID_PARAMS, "the list of tools has one page, and takes no cursor", NULL);
    else
        respond_uncached(request, json_pack("{so}", "tools", tools_list(request)));
}

static void call_tool(struct request *request, const json_t *params)
{
    cordon_error error;
    if (tools_call(request, params, &error) < 0)
        request_refuse(request, RPC_INVALID_PARAMS, error.message, NULL);
}

static const struct method {
    const char *name;
    void (*serve)(struct request *request, const json_t *params);
    bool with_handshake, stateless; /* the revisions that have it */
} methods[] = {
    { "initialize", initialize, .with_handshake = true },
    { "ping", ping, .with_handshake = true },
    { "server/discover", discover, .stateless = true },
    { "subscriptions/listen", subscribe, .stateless = true },
    { "tools/list", list_tools, true, true },
    { "tools/call", call_tool, true, true },
};

/* A request that names a revision is served by that one. Returns false once it has been refused. */
static bool take_named_revision(struct request *request, const json_t *meta, bool must_name)
{
    const char *name = json_member_text(meta, META_PREFIX "protocolVersion");
    const json_t *capabilities = json_object_get(meta, META_PREFIX "clientCapabilities");
    const struct revision *named = revision_find(name);
    if (!must_name && !capabilities && !json_object_get(meta, META_PREFIX "protocolVersion"))
        return true;
    if (name && !named) {
        request_refuse(request, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version",
                       json_pack("{so ss}", "supported", revision_names(), "requested", name));
        return false;
    }
    if (!named || (named->is_stateless && !json_is_object(capabilities))) {
        request_refuse(request, RPC_INVALID_PARAMS,
                       "_meta needs " META_PREFIX "protocolVersion and " META_PREFIX "clientCapabilities", NULL);
        return false;
    }
    request->revision = named;
    request->session->omits_unknown_id = named->omits_unknown_id;
    return true;
}

static void serve_request(struct request *request, const struct rpc *rpc)
{
    const struct method *method = NULL;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i].name, rpc->method) == 0)
            method = &methods[i];
    bool must_name = method && !method->with_handshake && !request->session->negotiated;
    if (!take_named_revision(request, json_object_get(rpc->params, "_meta"), must_name))
        return;
    if (method && (request->revision->is_stateless ? method->stateless : method->with_handshake))
        method->serve(request, rpc->params);
    else
        request_refuse(request, RPC_NO_METHOD, "there is no such method", NULL);
}

/* Only the reason tells a client's timeout from its user's wish. The official clients say "timed out". */
static void cancel(struct mcp_session *session, const json_t *params)
{
    const char *reason = json_member_text(params, "reason");
    const json_t *id = json_object_get(params, "requestId");
    if (id)
        request_cancel(session, id, reason && (strcasestr(reason, "timed out") || strcasestr(reason, "timeout")));
}

static void serve_message(struct mcp_session *session, struct cursor text, struct batch *batch)
{
    AUTO(rpc_free) struct rpc rpc;
    cordon_error error;
    int code = rpc_parse(text, &rpc, &error);
    if (!code && !rpc.id && text_equal(rpc.method, "notifications/cancelled"))
        cancel(session, rpc.params);
    struct request *request = code || (rpc.id && rpc.method) ? request_open(session, &rpc, batch) : NULL;
    if (request && code)
        request_refuse(request, code, error.message, NULL);
    else if (request)
        serve_request(request, &rpc);
}

void methods_refuse_line(struct mcp_session *session, struct cursor line, const char *why)
{
    AUTO(rpc_free) struct rpc rpc = { .id = rpc_find_id(line) };
    struct request *request = request_open(session, &rpc, NULL);
    if (request)
        request_refuse(request, RPC_INVALID_REQUEST, why, NULL);
}

static void serve_batch(struct mcp_session *session, struct cursor messages)
{
    struct cursor message;
    size_t count = 0;
    for (struct cursor rest = messages; count <= MAX_BATCH_MESSAGES && raw_json_next(&rest, &message);)
        count++;
    if (count == 0 || count > MAX_BATCH_MESSAGES) {
        methods_refuse_line(session, cursor_over("", 0), "a batch must have from 1 to 100 messages");
        return;
    }
    struct batch *batch = batch_open(session);
    if (!batch)
        return;
    while (raw_json_next(&messages, &message))
        serve_message(session, message, batch);
    batch_close(batch);
}

void methods_serve_line(struct mcp_session *session, struct cursor line)
{
    if (line.left >= 3 && memcmp(line.at, "\xef\xbb\xbf", 3) == 0)
        cursor_bytes(&line, 3);
    while (line.left && isspace(line.at[0]))
        cursor_u8(&line);
    if (session->negotiated && session->negotiated->has_batches && raw_json_enter_array(&line))
        serve_batch(session, line);
    else if (line.left)
        serve_message(session, line, NULL);
}
