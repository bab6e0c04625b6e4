#include "fleet/remote/worker_link.h"

#include "base/scope.h"

int worker_link_open(const char *host, struct files_link *link, cordon_error *error)
{
    int socket = host_link_open(host, NULL, error);
    *link = (struct files_link){ .socket = socket < 0 ? -1 : socket, .timeout_ms = -1 };
    return socket < 0 ? socket : 0;
}

int worker_link_await(struct files_link *link, const struct notice_listener *listener, json_t **reply,
                      cordon_error *error)
{
    struct cursor *body = &link->message.body;
    int type;
    while ((type = files_receive(link, error)) == REMOTE_NOTICE) {
        const char *text = cursor_string(body);
        if (listener && text[0])
            listener->notify(listener->owner, text);
    }
    if (type == -CORDON_ERROR_GONE && link->message.type != FILES_FAILED)
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon on the host ended before it answered");
    if (type != FILES_DONE)
        return type < 0 ? type : files_unexpected(&link->message, error);
    if (!reply)
        return 0;
    *reply = json_loadb((const char *)body->at, body->left, 0, NULL);
    return json_is_object(*reply) ? 0 : fail(error, CORDON_ERROR_PROTOCOL, "the host's answer is malformed");
}

int worker_link_fetch(struct files_link *link, const char *id, const char *label, const char *name, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, id);
    buffer_put_string(&body, label);
    buffer_put_string(&body, name);
    return files_send_body(link, REMOTE_FETCH, &body, error);
}

int worker_link_release(struct files_link *link, const char *id, const struct notice_listener *listener,
                        cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, id);
    int status = files_send_body(link, REMOTE_RELEASE, &body, error);
    return status < 0 ? status : worker_link_await(link, listener, NULL, error);
}
