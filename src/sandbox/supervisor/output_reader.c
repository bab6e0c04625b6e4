#include "sandbox/supervisor/output_reader.h"

#include "base/scope.h"

#define FOLLOWING UINT64_MAX

static void send_piece(struct connection *connection, uint64_t end)
{
    struct output_reader *reader = &connection->reader;
    const struct output_buffer *buffer = reader->buffer;
    AUTO(buffer_free) struct buffer body = { 0 };
    uint64_t missed = reader->position < buffer->start ? buffer->start - reader->position : 0;
    enum cordon_stream stream;
    const char *bytes;
    reader->position += missed;
    /* If all that it asked for is gone, it gets what there is instead, which tells it of the loss. */
    if (reader->position >= end)
        reader->end = end = buffer->end;
    size_t size = output_buffer_peek(buffer, reader->position, end - reader->position, &stream, &bytes);
    reader->position += size;
    buffer_put_u8(&body, (uint8_t)stream);
    buffer_put_u64(&body, missed);
    buffer_add(&body, bytes, size);
    channel_post(connection->channel, SANDBOX_OUTPUT, connection->request_id, &body);
}

void output_reader_send(struct connection *connection)
{
    struct output_reader *reader = &connection->reader;
    struct exec *exec = reader->exec;
    if (exec->result && reader->end == FOLLOWING)
        reader->end = reader->buffer->end;
    for (;;) {
        uint64_t end = reader->end == FOLLOWING ? reader->buffer->end : reader->end;
        if (reader->position >= end || channel_backlog_bytes(connection->channel))
            break;
        send_piece(connection, end);
    }
    if (reader->position < reader->end)
        return;
    reader->exec = NULL;
    if (exec->result)
        connection_report(connection, json_incref(exec->result));
    else
        connection_done(connection, NULL);
}

void output_reader_start(struct connection *connection, struct exec *exec, const struct output_buffer *buffer,
                         unsigned flags)
{
    connection->reader = (struct output_reader){
        .exec = exec,
        .buffer = buffer,
        .position = flags & CORDON_LOGS_FROM_NOW ? buffer->end : 0,
        .end = flags & CORDON_LOGS_FOLLOW ? FOLLOWING : buffer->end,
        .lossless = flags & CORDON_LOGS_LOSSLESS,
    };
    connection_send_text(connection, SANDBOX_DONE, NULL);
}

void output_reader_wake_all(struct exec *exec)
{
    for (struct connection *connection = exec->supervisor->connections; connection; connection = connection->next)
        if (connection->reader.exec == exec)
            output_reader_send(connection);
}

uint64_t output_reader_oldest_needed(const struct exec *exec)
{
    uint64_t needed = UINT64_MAX;
    for (const struct connection *connection = exec->supervisor->connections; connection; connection = connection->next)
        if (connection->reader.exec == exec && connection->reader.lossless && connection->reader.position < needed)
            needed = connection->reader.position;
    return needed;
}

bool output_reader_any(const struct exec *exec)
{
    for (const struct connection *connection = exec->supervisor->connections; connection; connection = connection->next)
        if (connection->reader.exec == exec)
            return true;
    return false;
}
