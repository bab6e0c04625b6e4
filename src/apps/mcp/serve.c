#include "apps/mcp/serve.h"

#include "api/long_lived.h"
#include "api/options.h"
#include "api/steps.h"
#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "apps/common/say.h"
#include "apps/mcp/command_tools.h"
#include "apps/mcp/rpc.h"
#include "apps/mcp/tools.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 16 << 20, READ_BYTES = 64 * 1024, RENEW_EVERY_MS = 15 * 60 * 1000 };

/* Newest first. Nothing that is used here differs between them. */
static const char *const protocol_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static json_t *initialize(const struct mcp_session *session, const json_t *params)
{
    const char *version = protocol_versions[0];
    for (size_t i = 0; i < COUNT_OF(protocol_versions); i++)
        if (text_equal(json_member_text(params, "protocolVersion"), protocol_versions[i]))
            version = protocol_versions[i];
    return json_pack("{ss s{s{}} s{ss ss} so}", "protocolVersion", version, "capabilities", "tools", "serverInfo",
                     "name", "cordon", "version", cordon_version(), "instructions", json_text(session->policy_words));
}

static void serve_line(struct mcp_session *session, struct cursor line)
{
    AUTO(rpc_free) struct rpc request;
    cordon_error error;
    int code = rpc_parse(line, &request, &error);
    if (code)
        session_respond_error(session, request.id, code, error.message);
    if (code || !request.method)
        return;
    json_t *cancelled = json_object_get(request.params, "requestId");
    if (!request.id) {
        if (strcmp(request.method, "notifications/cancelled") == 0 && cancelled)
            command_tools_cancel(session, cancelled);
    } else if (strcmp(request.method, "initialize") == 0) {
        session_respond(session, request.id, initialize(session, request.params));
    } else if (strcmp(request.method, "ping") == 0) {
        session_respond(session, request.id, json_object());
    } else if (strcmp(request.method, "tools/list") == 0) {
        session_respond(session, request.id, json_pack("{so}", "tools", tools_list(session)));
    } else if (strcmp(request.method, "tools/call") != 0) {
        session_respond_error(session, request.id, RPC_NO_METHOD, "there is no such method");
    } else if (tools_call(session, request.id, request.params, &error) < 0) {
        session_respond_error(session, request.id, RPC_INVALID_PARAMS, error.message);
    }
}

static void take_piece(struct mcp_session *session, const char *bytes, size_t size, bool ends_line)
{
    if (!session->skipping && session->line.size + size > MAX_MESSAGE_BYTES) {
        session_respond_error(session, NULL, RPC_INVALID_REQUEST, "a message is over the limit of 16 MiB");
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
    struct mcp_session *session = owner;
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
    struct mcp_session *session = owner;
    cordon_sandbox_extend(session->sandbox, "1h", NULL); /* a failure shows in the next call's answer */
    timer_start(&session->loop, &session->renewal, RENEW_EVERY_MS);
}

static void add_list(struct buffer *text, const char *lead, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_FREE char *item = json_text_decode(json_string_value(json_array_get(list, i)));
        buffer_add_format(text, "%s%s%s", i ? ", " : lead, item ? item : "",
                          i + 1 == json_array_size(list) ? ". " : "");
    }
}

static char *describe_policy(const struct mcp_session *session, const json_t *stated, const json_t *record)
{
    const char *workspace = json_member_text(record, "workspace");
    const json_t *hosts = json_object_get(stated, "allow_host");
    struct buffer text = { 0 };
    if (text_equal(json_member_text(record, "tier"), "none"))
        return strdup("Commands run on the user's machine without isolation.");
    buffer_add_format(&text,
                      "Commands run in a sandbox. It can write its workspace%s%s, its own home and its own "
                      "temporary folder. Changes to git's hooks and to the settings that git, editors and agents run "
                      "are held for the user to apply. System files are read-only, and the user's other files are "
                      "hidden. ",
                      workspace ? " " : "", workspace ? workspace : "");
    add_list(&text, "It can also write ", json_object_get(stated, "write"));
    add_list(&text, "It can also read ", json_object_get(stated, "read"));
    add_list(&text, "It can reach only these hosts: ", hosts);
    if (!text_equal(json_member_text(stated, "net"), "full") && !json_array_size(hosts))
        buffer_add_text(&text, "It has no network. ");
    if (session->staged)
        buffer_add_text(&text, "Changes to the workspace are staged for the user to review. ");
    buffer_add_text(&text, "Only the user can change this, by starting the server with other options.");
    return buffer_take(&text);
}

/* Models write for bash. */
static const char *choose_shell(cordon_sandbox *sandbox, const json_t *stated)
{
    AUTO_FREE char *bash = cordon_sandbox_stat(sandbox, "/bin/bash", NULL);
    const json_t *programs = json_object_get(stated, "allow_command");
    bool allowed = !programs;
    for (size_t i = 0; i < json_array_size(programs); i++)
        allowed |= text_equal(json_string_value(json_array_get(programs, i)), "bash");
    return bash && allowed ? "/bin/bash" : "/bin/sh";
}

/* A client that has only closed our stdin still gets the answers that are under way, for this long. */
enum { LAST_ANSWERS_MS = 1500 };

static void on_deadline(void *owner)
{
    ((struct mcp_session *)owner)->ended = true;
}

/* `stated` is the policy's options, as cordon_policy_json gives them. */
static int serve(cordon_sandbox *sandbox, const json_t *stated, bool staged, cordon_error *error)
{
    struct mcp_session session = { sandbox, staged, .input = { .ready = on_input, .owner = &session },
                                   .renewal = { .due = on_renewal, .owner = &session } };
    struct timer deadline = { .due = on_deadline, .owner = &session };
    AUTO_JSON json_t *record = report_parse(cordon_sandbox_inspect(sandbox, error), error);
    if (!record)
        return -error->code;
    AUTO_FREE char *words = session.policy_words = describe_policy(&session, stated, record);
    if (!words)
        return fail_memory(error);
    session.shell = choose_shell(sandbox, stated);
    watch_set(&session.loop, &session.input, STDIN_FILENO, POLLIN);
    /* Unless the user or a profile has set its lifetime, the sandbox lasts for as long as the client stays. */
    if (!json_object_get(stated, "ttl") && !json_object_get(stated, "profile"))
        timer_start(&session.loop, &session.renewal, RENEW_EVERY_MS);
    int status = 0;
    while (status == 0 && !session.ended && session.input.loop)
        status = loop_turn(&session.loop, error);
    timer_start(&session.loop, &deadline, LAST_ANSWERS_MS);
    while (status == 0 && !session.ended && session.commands)
        status = loop_turn(&session.loop, error);
    command_tools_cancel(&session, NULL);
    timer_stop(&deadline);
    timer_stop(&session.renewal);
    watch_stop(&session.input);
    buffer_free(&session.line);
    loop_free(&session.loop);
    return status;
}

int mcp_serve(cordon_policy *policy, cordon_error *error)
{
    AUTO_JSON json_t *stated = report_parse(cordon_policy_json(policy, error), error);
    if (!stated || (!json_object_get(stated, "actor") && cordon_policy_set(policy, "actor", "agt", error) < 0))
        return -error->code;
    AUTO_SANDBOX cordon_sandbox *sandbox =
        long_lived_create(policy, &(struct creation_options){ .notice = say_line }, error);
    if (!sandbox)
        return -error->code;
    (void)signal(SIGPIPE, SIG_IGN);
    AUTO_CLOSE int tie = long_lived_tie_to_caller(sandbox, error);
    int status = tie < 0 ? tie : serve(sandbox, stated, options_stage_changes(policy), error);
    int destroyed = cordon_sandbox_destroy(sandbox, status < 0 ? NULL : error);
    AUTO(strings_free) struct strings held = { 0 };
    steps_name_held(cordon_sandbox_id(sandbox), 0, &held);
    say_all(&held);
    return status < 0 ? status : destroyed;
}
