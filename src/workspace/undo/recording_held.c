/* The held files of a step that is being recorded. */
#include "workspace/undo/recording.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "workspace/guard/git_keys.h"
#include "workspace/step/held.h"
#include "workspace/undo/recording_state.h"

#include <string.h>

enum { MAX_REASON_BYTES = 300, FILE_OVERHEAD_BYTES = 4 << 10 };

static struct held_entry *find_entry(const struct recording *recording, const struct root_file *file)
{
    for (size_t i = 0; i < recording->held_count; i++)
        if (recording->held[i].root == file->root && strcmp(recording->held[i].path, file->path) == 0)
            return &recording->held[i];
    return NULL;
}

/* Git starts each change from the host's config, which lacks the settings that were held before. */
static void carry_settings_over(const struct step *step, struct held_file *file)
{
    AUTO(held_file_free) struct held_file earlier = { 0 };
    AUTO(buffer_free) struct buffer with_earlier = { 0 };
    AUTO(buffer_free) struct buffer with_both = { 0 };
    if (held_read(step, file->number, &earlier) < 0 || !S_ISREG(earlier.wanted.mode) ||
        !git_keys_merge(&earlier.base.bytes, &earlier.wanted.bytes, &file->base.bytes, &with_earlier) ||
        !git_keys_merge(&file->base.bytes, &file->wanted.bytes, &with_earlier, &with_both))
        return;
    buffer_free(&file->wanted.bytes);
    file->wanted.bytes = with_both;
    with_both = (struct buffer){ 0 };
}

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

/* Takes the strings of `held`. */
static int store(struct recording *recording, struct held_entry *entry, struct held_file *held)
{
    size_t bytes = held->wanted.bytes.size + held->base.bytes.size + FILE_OVERHEAD_BYTES;
    size_t other_bytes = recording->held_bytes - (entry ? entry->bytes : 0);
    if (other_bytes + bytes > HELD_MAX_BYTES || (!entry && recording->held_count == HELD_MAX_FILES))
        return refuse(EDQUOT);
    if (held_write(&recording->step, held) < 0)
        return -1;
    if (!entry && !(entry = array_append(&recording->held, &recording->held_count, sizeof(*entry)))) {
        held_remove(&recording->step, held->number);
        return refuse(ENOMEM);
    }
    free(entry->path);
    free(entry->reason);
    *entry =
        (struct held_entry){ held->number, held->root, take_pointer(&held->path), take_pointer(&held->reason), bytes };
    recording->held_bytes = other_bytes + bytes;
    return 0;
}

int recording_hold(struct recording *recording, const struct root_file *file, mode_t mode, uint8_t guard_kind,
                   const char *reason, int contents)
{
    if (recording->step.dir < 0 || !held_path_is_clean(file->path) || !(S_ISREG(mode) || S_ISLNK(mode)))
        return refuse(EINVAL);
    struct held_entry *entry = find_entry(recording, file);
    AUTO(held_file_free)
    struct held_file held = { .number = entry ? entry->number : ++recording->last_held_number,
                              .root = file->root,
                              .kind = guard_kind,
                              .path = strdup(file->path),
                              .reason = strndup(reason, MAX_REASON_BYTES),
                              .time_ms = clock_wall_ms(),
                              .wanted.mode = mode & (S_IFMT | ACCESSPERMS) };
    if (!held.path || !held.reason || lseek(contents, 0, SEEK_SET) < 0 ||
        read_all(contents, GUARD_MAX_FILE_BYTES, &held.wanted.bytes) < 0)
        return -1;
    /* What cannot be read is remembered by its mode alone, and so is a conflict later. */
    if (held_read_host(file->root_fd, file->path, &held.base) < 0)
        buffer_free(&held.base.bytes);
    if (entry && guard_kind == GUARD_GIT_CONFIG && S_ISREG(mode))
        carry_settings_over(&recording->step, &held);
    return store(recording, entry, &held);
}

void recording_drop_held(struct recording *recording, const struct root_file *file)
{
    struct held_entry *entry = find_entry(recording, file);
    if (!entry)
        return;
    held_remove(&recording->step, entry->number);
    recording->held_bytes -= entry->bytes;
    free(entry->path);
    free(entry->reason);
    memmove(entry, entry + 1, (size_t)(recording->held + --recording->held_count - entry) * sizeof(*entry));
}
