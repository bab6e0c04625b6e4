#include "sandbox/supervisor/output_reader.h"

#include "base/scope.h"
#include "sandbox/supervisor/execs.h"

#define FOLLOWING UINT64_MAX

static void send_piece(struct connection *connection, uint64_t end)
{
    struct reader *reader = &connection->reader;
    const struct backlog *backlog = &reader->exec->detached->backlog;
    AUTO(buffer_free) struct buffer body = { 0 };
    uint64_t missed = reader->position < backlog->start ? backlog->start - reader->position : 0;
    enum cordon_stream stream;
    const char *bytes;
    reader->position += missed;
    /* If all that it asked for is gone, it gets what there is instead, which tells it of the loss. */
    if (reader->position >= end)
        reader->end = end = backlog->end;
    size_t size = backlog_piece(backlog, reader->position, end - reader->position, &stream, &bytes);
    reader->position += size;
    buffer_put_u8(&body, (uint8_t)stream);
    buffer_put_u64(&body, missed);
    buffer_add(&body, bytes, size);
    channel_post(connection->channel, SANDBOX_OUTPUT, connection->request_id, &body);
}

static void send_available(struct connection *connection)
{
    struct reader *reader = &connection->reader;
    struct exec *exec = reader->exec;
    if (exec->result && reader->end == FOLLOWING)
        reader->end = exec->detached->backlog.end;
    for (;;) {
        uint64_t end = reader->end == FOLLOWING ? exec->detached->backlog.end : reader->end;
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

void reader_resume(struct connection *connection)
{
    struct exec *exec = connection->reader.exec;
    if (!exec)
        return;
    send_available(connection);
    detached_flow(exec);
}

void reader_start(struct connection *connection, struct exec *exec, unsigned flags)
{
    uint64_t now = exec->detached->backlog.end;
    connection->reader = (struct reader){
        .exec = exec,
        .position = flags & CORDON_LOGS_FROM_NOW ? now : 0,
        .end = flags & CORDON_LOGS_FOLLOW ? FOLLOWING : now,
        .lossless = flags & CORDON_LOGS_LOSSLESS,
    };
    exec->detached->awaits_reader = false;
    timer_stop(&exec->detached->reader_patience);
    connection_say(connection, SANDBOX_DONE, NULL);
    reader_resume(connection);
}

void reader_stop(struct reader *reader)
{
    struct exec *exec = take_pointer(&reader->exec);
    if (exec)
        detached_flow(exec);
}

void readers_wake(struct exec *exec)
{
    for (struct connection *connection = exec->resident->connections; connection; connection = connection->next)
        if (connection->reader.exec == exec)
            send_available(connection);
}

uint64_t readers_need(const struct exec *exec)
{
    uint64_t needed = UINT64_MAX;
    for (const struct connection *connection = exec->resident->connections; connection; connection = connection->next)
        if (connection->reader.exec == exec && connection->reader.lossless && connection->reader.position < needed)
            needed = connection->reader.position;
    return needed;
}

bool readers_exist(const struct exec *exec)
{
    for (const struct connection *connection = exec->resident->connections; connection; connection = connection->next)
        if (connection->reader.exec == exec)
            return true;
    return false;
}
