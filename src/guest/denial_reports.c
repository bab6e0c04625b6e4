#include "guest/denial_reports.h"

#include "base/scope.h"
#include "protocol/guest.h"

#include <string.h>

enum { REMEMBERED = 32 };

static struct channel *channel;
static struct sent {
    uint32_t slot;
    struct buffer body;
} recent[REMEMBERED];
static size_t sent_count;

void denial_reports_open(struct channel *keeper)
{
    channel = keeper;
}

static bool is_repeat(uint32_t slot, const struct buffer *body)
{
    for (const struct sent *sent = recent; sent < recent + REMEMBERED; sent++)
        if (sent->slot == slot && sent->body.size == body->size && memcmp(sent->body.data, body->data, body->size) == 0)
            return true;
    return false;
}

void denial_reports_send(uint32_t slot, const struct denial_report *report)
{
    struct buffer body = { 0 };
    denial_report_put(&body, report);
    if (body.failed || channel_backlog_bytes(channel) || is_repeat(slot, &body)) {
        buffer_free(&body);
        return;
    }
    channel_post(channel, COMMAND_DENIED, slot, &body);
    struct sent *oldest = &recent[sent_count++ % REMEMBERED];
    buffer_free(&oldest->body);
    *oldest = (struct sent){ slot, body };
}

void denial_reports_forget(void)
{
    for (size_t i = 0; i < COUNT_OF(recent) && i < sent_count; i++)
        buffer_free(&recent[i].body);
    sent_count = 0;
}
