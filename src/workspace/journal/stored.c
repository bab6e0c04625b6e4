#include "workspace/journal/stored.h"

#include <string.h>

enum { STAGE_FORMAT_VERSION = 1 };

void stored_put_header(struct buffer *out, const char *kind)
{
    buffer_put_string(out, kind);
    buffer_put_u32(out, STAGE_FORMAT_VERSION);
}

int stored_check_header(struct cursor *bytes, const char *kind, cordon_error *error)
{
    bool is_kind = strcmp(cursor_string(bytes), kind) == 0;
    uint32_t version = cursor_u32(bytes);
    if (!is_kind || bytes->failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "the stage's own files are damaged");
    if (version != STAGE_FORMAT_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the stage has format version %u, and this Cordon knows only %d",
                    version, STAGE_FORMAT_VERSION);
    return 0;
}

void stored_put_time(struct buffer *out, struct timespec time)
{
    buffer_put_u64(out, (uint64_t)time.tv_sec);
    buffer_put_u32(out, (uint32_t)time.tv_nsec);
}

struct timespec stored_get_time(struct cursor *bytes)
{
    struct timespec time = { .tv_sec = (time_t)cursor_u64(bytes) };
    time.tv_nsec = cursor_u32(bytes);
    return time;
}
