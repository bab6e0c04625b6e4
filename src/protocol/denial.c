#include "protocol/denial.h"

#include <limits.h>
#include <string.h>

enum { MAX_CALL_BYTES = 32, MAX_REASON_BYTES = 1024 };

void denial_report_put(struct buffer *body, const struct denial_report *report)
{
    buffer_put_u8(body, report->cause);
    buffer_put_u8(body, report->detail);
    buffer_put_string(body, report->target);
    buffer_put_string(body, report->reason);
}

bool denial_report_get(struct cursor *body, struct denial_report *report)
{
    report->cause = cursor_u8(body);
    report->detail = cursor_u8(body);
    report->target = cursor_string(body);
    report->reason = cursor_string(body);
    if (body->failed || strlen(report->reason) > MAX_REASON_BYTES)
        return false;
    if (report->cause >= DENIED_NESTING)
        return strlen(report->target) <= MAX_CALL_BYTES;
    return report->target[0] == '/' && strlen(report->target) < PATH_MAX;
}
