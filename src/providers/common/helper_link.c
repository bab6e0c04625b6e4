#include "providers/common/helper_link.h"

#include "base/progress.h"
#include "base/scope.h"
#include "os/program.h"
#include "protocol/message.h"

#include <signal.h>
#include <sys/socket.h>

static int send_json(int socket, uint16_t type, const json_t *value, cordon_error *error)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!text)
        return fail_memory(error);
    buffer_put_string(&body, text);
    return message_send(socket, &(struct message){ .type = type }, &body, -1, error);
}

static int fail_helper_gone(const struct helper_link *link, cordon_error *error)
{
    return fail(error, CORDON_ERROR_GONE, "%s, which relays to the %s, has ended", link->job, link->target);
}

int helper_link_open(struct helper_link *link, const struct helper *helper, const char *target, cordon_error *error)
{
    pid_t pid = 0;
    int socket = helper_connect(helper, SOCK_STREAM, helper->detaches ? NULL : &pid, error);
    if (socket < 0)
        return socket;
    *link = (struct helper_link){ helper->job, target, socket, pid };
    return 0;
}

int helper_link_send(struct helper_link *link, uint16_t type, const json_t *request, cordon_error *error)
{
    int status = send_json(link->socket, type, request, error);
    return status == -CORDON_ERROR_GONE ? fail_helper_gone(link, error) : status;
}

json_t *helper_link_receive(struct helper_link *link, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    int status = 0;
    while (status == 0 && (status = message_receive(link->socket, &message, &storage, -1, error)) == 0) {
        if (message.type == HELPER_LINK_FAILED) {
            message_get_error(&message.body, error);
            return NULL;
        }
        /* An engine's own JSON, parts of which an answer repeats, may hold a NUL. */
        AUTO_JSON json_t *value = json_loads(cursor_string(&message.body), JSON_ALLOW_NUL, NULL);
        if (!value)
            status = fail(error, CORDON_ERROR_PROTOCOL, "%s's answer is malformed", link->job);
        else if (message.type != HELPER_LINK_PROGRESS)
            return take_pointer(&value);
        else if (json_member_text(value, "text"))
            progress_tell(json_member_text(value, "text"));
    }
    if (status == -CORDON_ERROR_GONE)
        fail_helper_gone(link, error);
    return NULL;
}

json_t *helper_link_ask(struct helper_link *link, uint16_t type, const json_t *request, cordon_error *error)
{
    return helper_link_send(link, type, request, error) < 0 ? NULL : helper_link_receive(link, error);
}

bool helper_link_explain(struct helper_link *link, cordon_error *error)
{
    cordon_error failure;
    if (!link->job || (error->code != CORDON_ERROR_GONE && error->code != CORDON_ERROR_UNAVAILABLE))
        return false;
    AUTO_JSON json_t *request = json_object();
    AUTO_JSON json_t *answer = helper_link_ask(link, HELPER_LINK_EXPLAIN, request, &failure);
    const char *message = answer ? json_member_text(answer, "message") : failure.message;
    if (message)
        error_set(error, (enum cordon_code)error->code, "%s", message);
    return json_is_true(json_object_get(answer, "out_of_memory"));
}

bool helper_link_close(struct helper_link *link)
{
    if (!link->job)
        return true;
    /* A child that the host program forked may hold a copy, which a plain close would leave open. The end of a helper
     * that has detached shows as a hang-up on such a copy, so there only our own direction is shut. */
    shutdown(link->socket, link->pid ? SHUT_RDWR : SHUT_WR);
    close_fd(&link->socket);
    bool succeeded = !link->pid || program_wait(link->pid) == 0;
    *link = (struct helper_link){ 0 };
    return succeeded;
}

static void tell_progress(void *owner, const char *line)
{
    (void)owner;
    helper_link_tell(HELPER_LINK_PROGRESS, json_pack("{so}", "text", json_text(line)));
}

json_t *helper_link_accept(uint16_t *type)
{
    /* Whatever ends the keeper along with its whole service must leave the helper time to clean up. */
    static const int ignored[] = { SIGPIPE, SIGHUP, SIGINT, SIGTERM };
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    progress_listen(tell_progress, NULL);
    return helper_link_next_request(type);
}

json_t *helper_link_next_request(uint16_t *type)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    *type = 0;
    if (message_receive(HELPER_SOCKET_FD, &message, &storage, -1, NULL) < 0)
        return NULL;
    *type = message.type;
    return json_loads(cursor_string(&message.body), 0, NULL);
}

bool helper_link_answer(json_t *value, const cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (value)
        return helper_link_tell(HELPER_LINK_ANSWER, value);
    message_put_error(&body,
                      error ? error : &(cordon_error){ .code = CORDON_ERROR_SYSTEM, .message = "out of memory" });
    return message_send(HELPER_SOCKET_FD, &(struct message){ .type = HELPER_LINK_FAILED }, &body, -1, NULL) == 0;
}

bool helper_link_tell(uint16_t type, json_t *value)
{
    AUTO_JSON json_t *taken = value;
    return send_json(HELPER_SOCKET_FD, type, taken, NULL) == 0;
}

json_t *helper_link_explanation(const char *message, bool out_of_memory)
{
    return json_pack("{so sb}", "message", json_text(message), "out_of_memory", out_of_memory);
}

int helper_link_fail_closed(cordon_error *error)
{
    return fail(error, CORDON_ERROR_GONE, "the sandbox's supervisor process has gone");
}
