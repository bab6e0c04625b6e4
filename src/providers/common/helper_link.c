#include "providers/container/engine_link.h"

#include "base/progress.h"
#include "base/scope.h"
#include "os/helper.h"
#include "os/program.h"

#include <sys/socket.h>

int engine_link_open(struct engine_link *link, int wire, cordon_error *error)
{
    return engine_link_start(link, "cordon-engine", wire, error);
}

int engine_link_start(struct engine_link *link, const char *companion, int wire, cordon_error *error)
{
    const int fds[] = { -1, -1, -1, -1, [ENGINE_WIRE_FD] = wire };
    const struct helper helper = { companion, .fds = fds, .fd_count = COUNT_OF(fds) };
    int control = helper_connect(&helper, SOCK_STREAM, &link->pid, error);
    if (control < 0)
        return control;
    link->control = control;
    return 0;
}

int engine_link_send(struct engine_link *link, enum engine_message type, const json_t *request, cordon_error *error)
{
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!text)
        return fail_memory(error);
    buffer_put_string(&body, text);
    return message_send(link->control, &(struct message){ .type = type }, &body, -1, error);
}

json_t *engine_link_ask(struct engine_link *link, enum engine_message type, const json_t *request, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    int status = engine_link_send(link, type, request, error);
    while (status == 0 && (status = message_receive(link->control, &message, &storage, -1, error)) == 0) {
        if (message.type == ENGINE_FAILED) {
            message_get_error(&message.body, error);
            return NULL;
        }
        AUTO_JSON json_t *value = json_loads(cursor_string(&message.body), JSON_ALLOW_NUL, NULL);
        if (!value)
            status = fail(error, CORDON_ERROR_PROTOCOL, "cordon-engine's answer is malformed");
        else if (message.type == ENGINE_ANSWER)
            return take_pointer(&value);
        else if (json_member_text(value, "text"))
            progress_tell(json_member_text(value, "text"));
    }
    if (status == -CORDON_ERROR_GONE)
        error_set(error, CORDON_ERROR_GONE, "cordon-engine, which relays to the container, has ended");
    return NULL;
}

bool engine_link_close(struct engine_link *link)
{
    if (link->pid <= 0)
        return true;
    /* A child that the host program forked may hold a copy, which a plain close would leave open. */
    shutdown(link->control, SHUT_RDWR);
    close_fd(&link->control);
    int status = program_wait(link->pid);
    link->pid = 0;
    return status == 0;
}
