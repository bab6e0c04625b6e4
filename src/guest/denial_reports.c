#include "guest/denial_reports.h"

#include "base/scope.h"
#include "protocol/guest.h"

#include <string.h>

enum { REMEMBERED = 32, KEPT_WITHOUT_FOLDER = 8 };

static struct channel *channel;
static struct sent {
    uint32_t slot;
    struct buffer body;
} recent[REMEMBERED];
static size_t sent_count;
static struct failed_write {
    uint32_t slot;
    char *path;
} without_folder[KEPT_WITHOUT_FOLDER];
static size_t without_folder_count;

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

void denial_reports_note_no_folder(uint32_t slot, const char *path)
{
    struct failed_write *oldest = &without_folder[without_folder_count++ % KEPT_WITHOUT_FOLDER];
    free(oldest->path);
    *oldest = (struct failed_write){ slot, strdup(path) };
}

void denial_reports_end_command(uint32_t slot)
{
    for (size_t i = 0; i < KEPT_WITHOUT_FOLDER; i++) {
        struct failed_write *write = &without_folder[(without_folder_count + i) % KEPT_WITHOUT_FOLDER];
        AUTO_FREE char *path = write->slot == slot ? take_pointer(&write->path) : NULL;
        if (path)
            denial_reports_send(slot, &(struct denial_report){ DENIED_WRITE, WRITE_NO_FOLDER, path, NULL });
    }
}

void denial_reports_forget(void)
{
    for (size_t i = 0; i < COUNT_OF(recent) && i < sent_count; i++)
        buffer_free(&recent[i].body);
    sent_count = 0;
}
