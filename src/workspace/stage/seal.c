/* A sandbox's writes are not flushed as it goes, and a power cut can leave files empty or missing that it never
 * touched. So its list of changes is written only after the files have reached the disk, and by the process that saw
 * them written. A list that anyone else has to make says so on each change. */
#include "workspace/stage/review.h"

#include "base/scope.h"

#include <string.h>

enum { BLOCK_BYTES = 4096 };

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
    if (change_locate_staged(stage, change, &at) < 0 ||
        ((S_ISREG(mode) || S_ISDIR(mode)) && flush_name(at.dir, at.name, mode) < 0))
        return -1;
    return flush_name(at.dir, ".", S_IFDIR);
}

static int flush_changes(const struct stage *stage, const struct changes *changes)
{
    if (changes->count > STAGE_FLUSH_SINGLY_MAX)
        return syncfs(stage->dir);
    for (size_t i = 0; i < changes->count; i++)
        if (flush_change(stage, &changes->items[i]) < 0)
            return -1;
    return changes->count ? fsync(stage->description) : 0;
}

void stage_seal(const struct stage *stage, struct changes *changes)
{
    bool sealed = stage->written_here && flush_changes(stage, changes) == 0;
    for (size_t i = 0; i < changes->count; i++)
        changes->items[i].unsealed = !sealed;
    /* On a full disk, the next review scans again. */
    changes_save(stage, STAGE_CHANGES, changes, changes->count > 0, NULL);
}

static bool block_is_blank(int fd, uint64_t offset)
{
    static const char zeros[BLOCK_BYTES];
    char block[BLOCK_BYTES];
    ssize_t size = pread(fd, block, sizeof(block), (off_t)offset);
    return size <= 0 || memcmp(block, zeros, (size_t)size) == 0;
}

bool change_looks_lost(const struct stage *stage, const struct change *change)
{
    uint64_t size_bytes = change->staged.size_bytes;
    if (!S_ISREG(change->staged.mode) || (!change->host.size_bytes && !is_git_object(change)))
        return !change->staged.mode;
    AUTO_CLOSE int fd = change_open_staged(stage, change);
    return block_is_blank(fd, 0) || block_is_blank(fd, (size_bytes - 1) / BLOCK_BYTES * BLOCK_BYTES);
}
