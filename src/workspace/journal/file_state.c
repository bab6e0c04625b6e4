#include "workspace/journal/file_state.h"

#include "base/scope.h"
#include "os/locate.h"

#include <fcntl.h>

static struct file_state file_state_of(const struct stat *status)
{
    return (
        struct file_state){ status->st_mode,           status->st_uid,  status->st_gid,  status->st_ino,
                            (uint64_t)status->st_size, status->st_mtim, status->st_ctim, (uint32_t)status->st_nlink };
}

int file_state_at(int dir, const char *name, struct file_state *state)
{
    struct stat status;
    *state = (struct file_state){ 0 };
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    *state = file_state_of(&status);
    return 0;
}

int file_state_beneath(int top, const char *path, struct file_state *state)
{
    AUTO_LOCATION at = NO_LOCATION;
    *state = (struct file_state){ 0 };
    if (locate(top, path, LOCATE_BENEATH, &at) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    return file_state_at(at.dir, at.name, state) < 0 ? -1 : 1;
}

bool file_state_alike(const struct file_state *a, const struct file_state *b)
{
    if (a->mode != b->mode || !a->mode || S_ISDIR(a->mode))
        return a->mode == b->mode;
    return a->size_bytes == b->size_bytes && file_time_compare(a->modified, b->modified) == 0;
}

bool file_state_untouched(const struct file_state *before, const struct file_state *after)
{
    return file_state_alike(before, after) &&
           (S_ISDIR(before->mode) || file_time_compare(before->changed, after->changed) == 0);
}

mode_t file_mode_to_commit(mode_t mode)
{
    return mode & ~(mode_t)(S_ISDIR(mode) ? S_ISUID : S_ISUID | S_ISGID);
}

mode_t file_mode_to_set(mode_t type, mode_t wanted)
{
    return wanted & ALLPERMS & ~(mode_t)(S_ISDIR(type) ? 0 : S_ISUID | S_ISGID);
}

int file_time_compare(struct timespec a, struct timespec b)
{
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}
