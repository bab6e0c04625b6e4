#include "sandbox/snapshot/history.h"

#include "base/scope.h"

#include <fcntl.h>
#include <string.h>

const struct remembered_part *snapshot_history_find(const struct snapshot_history *history, const char *path,
                                                    enum part_kind kind)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->parts[i].part.kind == kind && strcmp(history->parts[i].part.path, path) == 0)
            return &history->parts[i];
    return NULL;
}

void snapshot_history_add(struct snapshot_history *history, const struct snapshot_part *part, int stamps)
{
    AUTO_CLOSE int taken = stamps;
    AUTO_FREE char *path = strdup(part->path);
    struct remembered_part *added = path ? array_append(&history->parts, &history->count, sizeof(*added)) : NULL;
    if (!added)
        return;
    *added = (struct remembered_part){ *part, take_fd(&taken) };
    added->part.path = take_pointer(&path);
}

void snapshot_history_keep_layers(struct snapshot_history *history, const struct snapshot *snapshot)
{
    history->kept = snapshot_new(NULL);
    for (size_t i = 0; history->kept && i < snapshot->lock_count; i++)
        snapshot_keep_lock(history->kept, fcntl(snapshot->locks[i], F_DUPFD_CLOEXEC, 0));
}

void snapshot_history_free(struct snapshot_history *history)
{
    snapshot_free(history->kept);
    json_decref(history->own_files);
    for (size_t i = 0; i < history->count; i++) {
        free(history->parts[i].part.path);
        close_fd(&history->parts[i].stamps);
    }
    free(history->parts);
    *history = (struct snapshot_history){ 0 };
}
