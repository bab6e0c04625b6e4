#include "providers/container/helper/control.h"

#include "base/scope.h"
#include "protocol/message.h"
#include "providers/container/engine.h"

json_t *control_receive(uint16_t *type)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    if (message_receive(ENGINE_CONTROL_FD, &message, &storage, -1, NULL) < 0)
        return NULL;
    *type = message.type;
    return json_loads(cursor_string(&message.body), 0, NULL);
}

static void send_body(uint16_t type, const struct buffer *body)
{
    message_send(ENGINE_CONTROL_FD, &(struct message){ .type = type }, body, -1, NULL);
}

/* Takes `value`. */
static void send_json(uint16_t type, json_t *value)
{
    AUTO_FREE char *text = json_finish(value, NULL);
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, text);
    send_body(type, &body);
}

void control_answer(json_t *value, const cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (value) {
        send_json(ENGINE_ANSWER, value);
        return;
    }
    message_put_error(&body, error);
    send_body(ENGINE_FAILED, &body);
}

void control_tell_progress(void *unused, const char *line)
{
    (void)unused;
    send_json(ENGINE_PROGRESS, json_pack("{so}", "text", json_text(line)));
}
