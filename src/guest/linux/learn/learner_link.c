#include "guest/linux/learn/learner_link.h"

#include "base/scope.h"

static struct loop *guest_loop;
static int keeper_socket = -1;

void learner_link_open(struct loop *loop, int socket)
{
    guest_loop = loop;
    keeper_socket = socket;
}

bool learner_link_is_open(void)
{
    return keeper_socket >= 0;
}

void learner_link_tell(enum learn_message_type type, uint32_t id, const char *path)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    cordon_error error;
    buffer_put_string(&body, path);
    (void)message_send(keeper_socket, &(struct message){ .type = (uint16_t)type, .id = id }, &body, -1, &error);
}

int learner_link_ask(enum learn_message_type type, const char *path, learner_reply_handler *handler, void *owner)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    int cause = 0;
    learner_link_tell(type, 0, path);
    for (;;) {
        struct message reply;
        cordon_error error;
        loop_await(guest_loop, keeper_socket);
        if (message_receive(keeper_socket, &reply, &storage, -1, &error) < 0)
            return EIO;
        if (reply.type == LEARN_END)
            return cause ? cause : reply.id ? EACCES : 0;
        cause = cause ? cause : handler(owner, &reply);
    }
}
