#include "sandbox/supervisor/connection.h"

#include "base/scope.h"

void connection_send_text(struct connection *connection, uint16_t type, const char *text)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, text);
    channel_post(connection->channel, type, connection->request_id, &body);
}

void connection_done(struct connection *connection, const char *answer)
{
    connection->answering = false;
    connection_send_text(connection, SANDBOX_DONE, answer);
}

void connection_fail(struct connection *connection, const cordon_error *cause)
{
    connection->answering = false;
    channel_post_error(connection->channel, SANDBOX_FAILED, connection->request_id, cause);
}

void connection_report(struct connection *connection, json_t *report)
{
    cordon_error cause;
    AUTO_FREE char *text = json_finish(report, &cause);
    if (text)
        connection_done(connection, text);
    else
        connection_fail(connection, &cause);
}
