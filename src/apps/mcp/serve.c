#include "apps/mcp/mcp.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "policy/policy.h"

#include <string.h>

enum { READ_BYTES = 64 * 1024, RENEW_EVERY_MS = 15 * 60 * 1000 };

/* Newest first. Nothing that is used here differs between them. */
static const char *const protocol_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

/* Takes `value`. */
static void respond(struct session *session, json_t *id, const char *kind, json_t *value)
{
    AUTO_FREE char *text =
        json_finish(json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id ? id : json_null(), kind, value), NULL);
    AUTO_FREE char *line = text ? text_format("%s\n", text) : NULL;
    session->ended |= !line || write_all(STDOUT_FILENO, line, strlen(line)) < 0;
}

static void respond_error(struct session *session, json_t *id, int code, const char *message)
{
    respond(session, id, "error", json_pack("{si so}", "code", code, "message", json_text(message)));
}

void session_answer(struct session *session, json_t *id, struct buffer *text, bool failed)
{
    respond(session, id, "result",
            json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", json_text_sized(text->data, text->size),
                      "isError", failed));
    buffer_free(text);
}

void session_answer_error(struct session *session, json_t *id, const cordon_error *error)
{
    struct buffer text = { 0 };
    int cause = error->system_errno;
    buffer_add_text(&text, error->message);
    if (cause == EROFS || cause == EACCES || cause == EPERM || cause == EBUSY || cause == ENOENT)
        buffer_add_format(&text, "\nThe sandbox's policy may be the cause. %s", session->walls);
    session_answer(session, id, &text, true);
}

static json_t *greet(const struct session *session, const json_t *params)
{
    const char *version = protocol_versions[0];
    for (size_t i = 0; i < COUNT_OF(protocol_versions); i++)
        if (text_equal(json_member_text(params, "protocolVersion"), protocol_versions[i]))
            version = protocol_versions[i];
    return json_pack("{ss s{s{}} s{ss ss} so}", "protocolVersion", version, "capabilities", "tools", "serverInfo",
                     "name", "cordon", "version", cordon_version(), "instructions", json_text(session->walls));
}

static void serve_line(struct session *session, struct cursor line)
{
    AUTO(rpc_free) struct rpc request;
    cordon_error error;
    int code = rpc_parse(line, &request, &error);
    if (code)
        respond_error(session, request.id, code, error.message);
    if (code || !request.method)
        return;
    json_t *cancelled = json_object_get(request.params, "requestId");
    if (!request.id) {
        if (strcmp(request.method, "notifications/cancelled") == 0 && cancelled)
            commands_cancel(session, cancelled);
    } else if (strcmp(request.method, "initialize") == 0) {
        respond(session, request.id, "result", greet(session, request.params));
    } else if (strcmp(request.method, "ping") == 0) {
        respond(session, request.id, "result", json_object());
    } else if (strcmp(request.method, "tools/list") == 0) {
        respond(session, request.id, "result", json_pack("{so}", "tools", tools_list(session)));
    } else if (strcmp(request.method, "tools/call") != 0) {
        respond_error(session, request.id, RPC_NO_METHOD, "there is no such method");
    } else if (tools_call(session, request.id, request.params, &error) < 0) {
        respond_error(session, request.id, RPC_INVALID_PARAMS, error.message);
    }
}

static void take_piece(struct session *session, const char *bytes, size_t size, bool ends_line)
{
    if (!session->skipping && session->line.size + size > MCP_MAX_MESSAGE_BYTES) {
        respond_error(session, NULL, RPC_INVALID_REQUEST, "a message is over the limit of 16 MiB");
        session->skipping = true;
    }
    if (!session->skipping)
        buffer_add(&session->line, bytes, size);
    if (!ends_line)
        return;
    if (!session->skipping)
        serve_line(session, cursor_over(session->line.data, session->line.size));
    session->skipping = false;
    buffer_free(&session->line);
}

static void on_input(void *owner, short revents)
{
    struct session *session = owner;
    char bytes[READ_BYTES];
    (void)revents;
    ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    for (const char *at = bytes; at < bytes + got && !session->ended;) {
        const char *end = memchr(at, '\n', (size_t)(bytes + got - at));
        take_piece(session, at, (size_t)((end ? end : bytes + got) - at), end != NULL);
        at = end ? end + 1 : bytes + got;
    }
    if (got > 0)
        return;
    take_piece(session, "", 0, true);
    watch_stop(&session->input);
}

static void on_renewal(void *owner)
{
    struct session *session = owner;
    cordon_sandbox_extend(session->sandbox, "1h", NULL); /* a failure shows in the next call's answer */
    timer_start(&session->loop, &session->renewal, RENEW_EVERY_MS);
}

static void add_list(struct buffer *text, const char *lead, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_add_format(text, "%s%s%s", i ? ", " : lead, list->items[i], i + 1 == list->count ? ". " : "");
}

static char *describe_walls(const struct session *session, const json_t *record)
{
    const cordon_policy *policy = session->policy;
    const char *workspace = json_member_text(record, "workspace");
    struct buffer text = { 0 };
    if (text_equal(json_member_text(record, "tier"), tier_name(TIER_NONE)))
        return strdup("Commands run on the user's machine without isolation.");
    buffer_add_format(&text,
                      "Commands run in a sandbox. It can write its workspace%s%s, its own home and its own "
                      "temporary folder; git's hooks and config are protected. System files are read-only, and the "
                      "user's other files are hidden. ",
                      workspace ? " " : "", workspace ? workspace : "");
    add_list(&text, "It can also write ", &policy->write);
    add_list(&text, "It can also read ", &policy->read);
    add_list(&text, "It can reach only these hosts: ", &policy->allow_host);
    if (policy->net != NET_FULL && !policy->allow_host.count)
        buffer_add_text(&text, "It has no network. ");
    if (policy->stage)
        buffer_add_text(&text, "Changes to the workspace are staged for the user to review. ");
    buffer_add_text(&text, "Only the user can change this, by starting the server with other options.");
    return buffer_take(&text);
}

/* Models write for bash. */
static const char *choose_shell(const struct session *session)
{
    AUTO_FREE char *bash = cordon_sandbox_stat(session->sandbox, "/bin/bash", NULL);
    bool allowed =
        !policy_states(session->policy, "allow_command") || strings_contain(&session->policy->allow_command, "bash");
    return bash && allowed ? "/bin/bash" : "/bin/sh";
}

/* A client that has only closed our stdin still gets the answers that are under way, for this long. */
enum { LAST_ANSWERS_MS = 1500 };

static void on_patience_spent(void *owner)
{
    ((struct session *)owner)->ended = true;
}

int mcp_serve(cordon_sandbox *sandbox, const cordon_policy *policy, bool renew, cordon_error *error)
{
    struct session session = { sandbox, policy, .input = { .ready = on_input, .owner = &session },
                               .renewal = { .due = on_renewal, .owner = &session } };
    struct timer patience = { .due = on_patience_spent, .owner = &session };
    AUTO_FREE char *report = cordon_sandbox_inspect(sandbox, error);
    AUTO_JSON json_t *record = report ? json_loads(report, 0, NULL) : NULL;
    AUTO_FREE char *walls = session.walls = describe_walls(&session, record);
    if (!record || !walls)
        return report ? fail_memory(error) : -error->code;
    session.shell = choose_shell(&session);
    watch_set(&session.loop, &session.input, STDIN_FILENO, POLLIN);
    if (renew)
        timer_start(&session.loop, &session.renewal, RENEW_EVERY_MS);
    int status = 0;
    while (status == 0 && !session.ended && session.input.loop)
        status = loop_turn(&session.loop, error);
    timer_start(&session.loop, &patience, LAST_ANSWERS_MS);
    while (status == 0 && !session.ended && session.commands)
        status = loop_turn(&session.loop, error);
    commands_cancel(&session, NULL);
    timer_stop(&patience);
    timer_stop(&session.renewal);
    watch_stop(&session.input);
    buffer_free(&session.line);
    loop_free(&session.loop);
    return status;
}
