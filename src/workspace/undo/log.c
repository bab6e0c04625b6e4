#include "workspace/undo/log.h"

#include "workspace/journal/stored.h"

enum { FLAG_OPENED = 1 << 0, FLAG_FAILED = 1 << 1 };

static void put_state(struct buffer *out, const struct file_state *state)
{
    buffer_put_u16(out, (uint16_t)state->mode);
    if (!state->mode)
        return;
    buffer_put_u32(out, state->link_count);
    buffer_put_u64(out, state->inode);
    buffer_put_u64(out, state->size_bytes);
    stored_put_time(out, state->modified);
    stored_put_time(out, state->changed);
}

static void get_state(struct cursor *bytes, struct file_state *state)
{
    if (!(state->mode = cursor_u16(bytes)))
        return;
    state->link_count = cursor_u32(bytes);
    state->inode = cursor_u64(bytes);
    state->size_bytes = cursor_u64(bytes);
    state->modified = stored_get_time(bytes);
    state->changed = stored_get_time(bytes);
}

void log_put(struct buffer *out, const struct log_record *record)
{
    buffer_put_u8(out, record->kind);
    buffer_put_u8(out, record->root);
    buffer_put_u8(out, (record->opened ? FLAG_OPENED : 0) | (record->failed ? FLAG_FAILED : 0));
    buffer_put_u32(out, record->saved);
    buffer_put_u64(out, (uint64_t)record->time_ms);
    buffer_put_string(out, record->path);
    buffer_put_string(out, record->to);
    put_state(out, &record->state);
    put_state(out, &record->replaced);
}

bool log_get(struct cursor *bytes, struct log_record *record)
{
    *record = (struct log_record){ .kind = cursor_u8(bytes) };
    record->root = cursor_u8(bytes);
    uint8_t flags = cursor_u8(bytes);
    record->opened = flags & FLAG_OPENED;
    record->failed = flags & FLAG_FAILED;
    record->saved = cursor_u32(bytes);
    record->time_ms = (int64_t)cursor_u64(bytes);
    record->path = cursor_string(bytes);
    record->to = cursor_string(bytes);
    get_state(bytes, &record->state);
    get_state(bytes, &record->replaced);
    return !bytes->failed && record->kind >= LOG_CREATE && record->kind <= LOG_CUT;
}
