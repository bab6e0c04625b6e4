#include "apps/mcp/serve.h"

#include "api/long_lived.h"
#include "api/options.h"
#include "api/steps.h"
#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "apps/common/say.h"
#include "apps/mcp/commands.h"
#include "apps/mcp/instructions.h"
#include "apps/mcp/methods.h"
#include "apps/mcp/raw_json.h"
#include "apps/mcp/shell.h"

#include <signal.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 16 << 20, READ_BYTES = 64 * 1024, RENEW_EVERY_MS = 15 * 60 * 1000 };
/* A client that has only closed our stdin still gets the answers that are under way, for this long. */
enum { LAST_ANSWERS_MS = 1500 };

struct server {
    struct mcp_session session;
    struct watch input;
    struct timer renewal;
    struct buffer line;
    bool is_too_long; /* then only the line's outline is kept, for the id, which may come last */
    struct raw_json_outline outline;
};

static void forget_line(struct server *server)
{
    buffer_free(&server->line);
    buffer_free(&server->outline.text);
    server->outline = (struct raw_json_outline){ 0 };
    server->is_too_long = false;
}

static void take_piece(struct server *server, const char *bytes, size_t size, bool ends_line)
{
    if (!server->is_too_long && server->line.size + size > MAX_MESSAGE_BYTES) {
        raw_json_outline_add(&server->outline, server->line.data, server->line.size);
        server->is_too_long = true;
    }
    if (server->is_too_long)
        raw_json_outline_add(&server->outline, bytes, size);
    else
        buffer_add(&server->line, bytes, size);
    if (!ends_line)
        return;
    if (server->is_too_long)
        methods_refuse_line(&server->session, cursor_over(server->outline.text.data, server->outline.text.size),
                            "a message is over the limit of 16 MiB");
    else
        methods_serve_line(&server->session, cursor_over(server->line.data, server->line.size));
    forget_line(server);
}

static void on_input(void *owner, short revents)
{
    struct server *server = owner;
    char bytes[READ_BYTES];
    (void)revents;
    ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    for (const char *at = bytes; at < bytes + got && !server->session.ended;) {
        const char *end = memchr(at, '\n', (size_t)(bytes + got - at));
        take_piece(server, at, (size_t)((end ? end : bytes + got) - at), end != NULL);
        at = end ? end + 1 : bytes + got;
    }
    if (got > 0)
        return;
    take_piece(server, "", 0, true);
    watch_stop(&server->input);
}

static void on_renewal(void *owner)
{
    struct server *server = owner;
    cordon_sandbox_extend(server->session.sandbox, "1h", NULL); /* a failure shows in the next call's answer */
    timer_start(&server->session.loop, &server->renewal, RENEW_EVERY_MS);
}

static int run(struct server *server, cordon_error *error)
{
    struct mcp_session *session = &server->session;
    struct timer deadline = { .due = loop_set_flag, .owner = &session->ended };
    int status = 0;
    watch_set(&session->loop, &server->input, STDIN_FILENO, POLLIN);
    while (status == 0 && !session->ended && server->input.loop)
        status = loop_turn(&session->loop, error);
    timer_start(&session->loop, &deadline, LAST_ANSWERS_MS);
    while (status == 0 && !session->ended && session->requests)
        status = loop_turn(&session->loop, error);
    timer_stop(&deadline);
    return status;
}

static void server_free(struct server *server)
{
    request_cancel(&server->session, NULL, false);
    commands_free_all(&server->session);
    shell_free_all(&server->session);
    timer_stop(&server->renewal);
    watch_stop(&server->input);
    forget_line(server);
    buffer_free(&server->session.notes);
    loop_free(&server->session.loop);
}

/* `stated` is the policy's options, as cordon_policy_json gives them. The record adds those of a profile. */
static int serve(cordon_sandbox *sandbox, const json_t *stated, bool staged, cordon_error *error)
{
    AUTO_JSON json_t *record = report_parse(cordon_sandbox_inspect(sandbox, error), error);
    if (!record)
        return -error->code;
    const json_t *effective = json_object_get(record, "policy");
    staged |= json_is_true(json_object_get(effective, "nested")); /* which has a stage, and no steps */
    AUTO(server_free)
    struct server server = { .session = { sandbox, staged, json_is_object(effective) ? effective : stated },
                             .input = { .ready = on_input, .owner = &server },
                             .renewal = { .due = on_renewal, .owner = &server } };
    AUTO_FREE char *words = instructions_describe_policy(&server.session, record);
    if (!words)
        return fail_memory(error);
    server.session.policy_words = words;
    server.session.shell_program = shell_choose_program(&server.session);
    /* Unless the user or a profile has set its lifetime, the sandbox lasts for as long as the client stays. */
    if (!json_object_get(stated, "ttl") && !json_object_get(stated, "profile"))
        timer_start(&server.session.loop, &server.renewal, RENEW_EVERY_MS);
    return run(&server, error);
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
