#include "client/host_link.h"

#include "base/scope.h"
#include "os/helper.h"

#include <sys/socket.h>

int link_open(const char *host, const char *id, cordon_error *error)
{
    const char *const arguments[] = { host, id ? id : "", NULL };
    const struct helper link = { .job = "cordon-link", .arguments = arguments, .detaches = true };
    return helper_connect(&link, SOCK_STREAM, NULL, error);
}

int clerk_open(const char *host, struct files_link *link, cordon_error *error)
{
    int socket = link_open(host, NULL, error);
    *link = (struct files_link){ .socket = socket < 0 ? -1 : socket, .timeout_ms = -1 };
    return socket < 0 ? socket : 0;
}

int clerk_await(struct files_link *link, const struct listener *listener, json_t **answer, cordon_error *error)
{
    struct cursor *body = &link->message.body;
    int type;
    while ((type = files_receive(link, error)) == REMOTE_NOTICE) {
        const char *text = cursor_string(body);
        if (listener && text[0])
            listener->tell(listener->owner, text);
    }
    if (type == -CORDON_ERROR_GONE && link->message.type != FILES_FAILED)
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon on the host ended before it answered");
    if (type != FILES_DONE)
        return type < 0 ? type : files_unexpected(&link->message, error);
    if (answer && !json_is_object(*answer = json_loadb((const char *)body->at, body->left, 0, NULL)))
        return fail(error, CORDON_ERROR_PROTOCOL, "the host's answer is malformed");
    return 0;
}

int clerk_fetch(struct files_link *link, const char *id, const char *label, const char *name, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, id);
    buffer_put_string(&body, label);
    buffer_put_string(&body, name);
    return files_send_body(link, REMOTE_FETCH, &body, error);
}

int clerk_release(struct files_link *link, const char *id, const struct listener *listener, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, id);
    int status = files_send_body(link, REMOTE_RELEASE, &body, error);
    return status < 0 ? status : clerk_await(link, listener, NULL, error);
}
