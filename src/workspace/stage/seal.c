#include "workspace/stage/seal.h"

#include "base/scope.h"
#include "os/filesystem.h"
#include "workspace/stage/folder.h"

static int flush_name(int dir, const char *name, mode_t mode)
{
    AUTO_CLOSE int fd = S_ISDIR(mode) ? open_folder(dir, name) : open_regular(dir, name);
    return fd < 0 || (fsync(fd) < 0 && errno != EINVAL) ? -1 : 0;
}

static int flush_change(const struct stage *stage, const struct change *change)
{
    AUTO_LOCATION at = NO_LOCATION;
    mode_t mode = change->staged.mode;
    if (!mode)
        return 0; /* the list alone says what is deleted */
    if (change_locate_staged(stage->roots, change, &at) < 0 ||
        ((S_ISREG(mode) || S_ISDIR(mode)) && flush_name(at.dir, at.name, mode) < 0))
        return -1;
    return flush_name(at.dir, ".", S_IFDIR);
}

static int flush_changes(const struct stage *stage, const struct changes *changes)
{
    if (changes->count > CHANGES_FLUSH_SINGLY_MAX)
        return filesystem_sync(stage->dir);
    for (size_t i = 0; i < changes->count; i++)
        if (flush_change(stage, &changes->items[i]) < 0)
            return -1;
    return changes->count ? fsync(stage->description) : 0;
}

void seal_changes(const struct stage *stage, struct changes *changes)
{
    bool sealed = stage->written_here && flush_changes(stage, changes) == 0;
    for (size_t i = 0; i < changes->count; i++)
        changes->items[i].unsealed = !sealed;
    /* On a full disk, the next review scans again. */
    stage_save_list(stage, STAGE_CHANGES, changes, changes->count > 0, NULL);
}
