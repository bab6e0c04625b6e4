#include "network/unix/agent_filter.h"

#include "base/scope.h"
#include "network/unix/agent_request.h"
#include "network/unix/stream.h"

#include <sys/socket.h>

enum { LENGTH_BYTES = 4, SSH_AGENT_FAILURE = 5 };

static bool receive_exactly(int from, int to, size_t size, struct buffer *out)
{
    while (size) {
        char *room = buffer_reserve(out, size);
        ssize_t got = room && stream_await_input(from, to) ? recv(from, room, size, MSG_DONTWAIT) : 0;
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return false;
        if (got > 0) {
            buffer_commit(out, (size_t)got);
            size -= (size_t)got;
        }
    }
    return true;
}

/* With its length. */
static bool receive_message(int from, int to, struct buffer *message)
{
    buffer_truncate(message, 0);
    if (!receive_exactly(from, to, LENGTH_BYTES, message))
        return false;
    struct cursor header = cursor_over(message->data, message->size);
    uint32_t size = cursor_u32(&header);
    return size && size <= AGENT_MESSAGE_MAX_BYTES && receive_exactly(from, to, size, message);
}

/* Puts the reply in the place of the request. */
static bool answer(int client, int agent, struct buffer *message)
{
    if (agent_request_is_allowed(cursor_over(message->data + LENGTH_BYTES, message->size - LENGTH_BYTES)))
        return stream_send(agent, message->data, message->size, NULL, 0) && receive_message(agent, client, message);
    buffer_truncate(message, 0);
    buffer_put_u32(message, 1);
    buffer_put_u8(message, SSH_AGENT_FAILURE);
    return !message->failed;
}

void agent_filter_serve(int client, int agent)
{
    AUTO(buffer_free) struct buffer message = { 0 };
    while (receive_message(client, agent, &message) && answer(client, agent, &message) &&
           stream_send(client, message.data, message.size, NULL, 0))
        continue;
}
