#include "workspace/audit/state.h"

#include "base/text.h"
#include "workspace/journal/stored.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define STORED_KIND "audit"

bool audit_state_read_path(const char *path, struct file_state *state)
{
    *state = (struct file_state){ 0 };
    return file_state_at(AT_FDCWD, path, state) == 0 || errno == ENOTDIR || errno == ELOOP;
}

/* An inode's number alone proves nothing for a file, since git writes its config twice and may get the number back. */
bool audit_state_is_same(const struct file_state *before, const struct file_state *now)
{
    return (before->mode & S_IFMT) == (now->mode & S_IFMT) && before->inode == now->inode &&
           (S_ISDIR(now->mode) || file_time_compare(before->changed, now->changed) == 0);
}

const struct audit_copy *audit_state_find_copy(const struct audit *audit, const char *path)
{
    for (size_t i = 0; i < audit->copy_count; i++)
        if (text_equal(audit->copies[i].path, path))
            return &audit->copies[i];
    return NULL;
}

bool audit_state_is_mounted(const struct audit *audit, const char *path)
{
    for (size_t i = 0; i < audit->listed_count; i++)
        if (audit->listed[i].mount == MOUNT_INTACT && text_equal(audit->listed[i].path, path))
            return true;
    return false;
}

static void put_file(struct buffer *out, const char *path, const struct file_state *state)
{
    buffer_put_string(out, path);
    buffer_put_u32(out, state->mode);
    buffer_put_u64(out, state->inode);
    stored_put_time(out, state->changed);
}

static void get_file(struct cursor *bytes, char **path, struct file_state *state)
{
    *path = strdup(cursor_string(bytes));
    state->mode = cursor_u32(bytes);
    state->inode = cursor_u64(bytes);
    state->changed = stored_get_time(bytes);
    bytes->failed |= !*path || **path != '/';
}

void audit_state_put(struct buffer *out, const struct audit *audit)
{
    stored_put_header(out, STORED_KIND);
    guard_setup_put(out, &audit->setup);
    stored_put_time(out, audit->since);
    buffer_put_u8(out, audit->has_all_copies);
    buffer_put_u32(out, (uint32_t)audit->listed_count);
    for (const struct listed_path *listed = audit->listed; listed < audit->listed + audit->listed_count; listed++) {
        put_file(out, listed->path, &listed->state);
        buffer_put_string(out, listed->link_text);
        buffer_put_u8(out, listed->mount);
        buffer_put_u8(out, listed->set_aside);
        buffer_put_u8(out, listed->denied);
        buffer_put_u8(out, listed->unreachable);
    }
    buffer_put_u32(out, (uint32_t)audit->copy_count);
    for (const struct audit_copy *copy = audit->copies; copy < audit->copies + audit->copy_count; copy++) {
        put_file(out, copy->path, &copy->state);
        buffer_put_u32(out, copy->contents.mode);
        buffer_put_u32(out, (uint32_t)copy->contents.bytes.size);
        buffer_add(out, copy->contents.bytes.size ? copy->contents.bytes.data : "", copy->contents.bytes.size);
    }
}

static bool get_listed(struct cursor *bytes, struct audit *audit)
{
    struct listed_path *listed = array_append(&audit->listed, &audit->listed_count, sizeof(*listed));
    if (!listed)
        return false;
    get_file(bytes, &listed->path, &listed->state);
    const char *link_text = cursor_string(bytes);
    listed->mount = cursor_u8(bytes);
    listed->set_aside = cursor_u8(bytes);
    listed->denied = cursor_u8(bytes);
    listed->unreachable = cursor_u8(bytes);
    return !link_text[0] || (listed->link_text = strdup(link_text));
}

static bool get_copy(struct cursor *bytes, struct audit *audit)
{
    struct audit_copy *copy = array_append(&audit->copies, &audit->copy_count, sizeof(*copy));
    if (!copy)
        return false;
    get_file(bytes, &copy->path, &copy->state);
    copy->contents.mode = cursor_u32(bytes);
    size_t size = cursor_u32(bytes);
    const void *contents = cursor_bytes(bytes, size);
    if (contents)
        buffer_add(&copy->contents.bytes, contents, size);
    return !copy->contents.bytes.failed;
}

bool audit_state_get(struct cursor *bytes, struct audit *audit)
{
    if (stored_check_header(bytes, STORED_KIND, NULL) < 0)
        return false;
    guard_setup_get(bytes, &audit->setup);
    audit->since = stored_get_time(bytes);
    audit->has_all_copies = cursor_u8(bytes);
    for (uint32_t left = cursor_u32(bytes); left && !bytes->failed; left--)
        bytes->failed |= !get_listed(bytes, audit);
    for (uint32_t left = cursor_u32(bytes); left && !bytes->failed; left--)
        bytes->failed |= !get_copy(bytes, audit);
    return !bytes->failed && !audit->setup.failed;
}

void audit_state_drop_copies(struct audit *audit)
{
    for (size_t i = 0; i < audit->copy_count; i++) {
        free(audit->copies[i].path);
        buffer_free(&audit->copies[i].contents.bytes);
    }
    free(audit->copies);
    audit->copies = NULL;
    audit->copy_count = 0;
}

void audit_state_free(struct audit *audit)
{
    for (size_t i = 0; i < audit->listed_count; i++) {
        free(audit->listed[i].path);
        free(audit->listed[i].link_text);
    }
    free(audit->listed);
    audit_state_drop_copies(audit);
    guard_setup_free(&audit->setup);
    *audit = (struct audit){ 0 };
}
