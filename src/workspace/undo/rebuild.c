#include "workspace/undo/rebuild.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/file_copy.h"
#include "os/xattr.h"
#include "workspace/journal/interrupt.h"
#include "workspace/undo/old_version.h"

#include <fcntl.h>

/* The descriptor is path-only. */
static int set_mode(int fd, mode_t mode)
{
    char path[DESCRIPTOR_PATH_SIZE];
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    mode = file_mode_to_commit((status.st_mode & S_IFMT) | (mode & ALLPERMS));
    return S_ISLNK(mode) || status.st_mode == mode ? 0 : chmod(descriptor_path(fd, path), mode & ALLPERMS);
}

int rebuild_mode(const struct location *at, mode_t mode)
{
    AUTO_CLOSE int fd = open_path_only(at->dir, at->name, O_NOFOLLOW);
    return fd < 0 ? -1 : set_mode(fd, mode);
}

/* Only root can give a file away, and others only to a group of their own. A label is kept as far as the user may. */
static int set_owner_and_xattrs(const struct model *model, const struct model_file *file, int fd)
{
    char path[DESCRIPTOR_PATH_SIZE];
    struct stat old;
    struct stat now;
    AUTO_CLOSE int from = old_version_open_attributes(model, file);
    if (from < 0 || fstat(from, &old) < 0 || fstat(fd, &now) < 0)
        return -1;
    if ((old.st_uid != now.st_uid || old.st_gid != now.st_gid) &&
        chown(descriptor_path(fd, path), geteuid() == 0 ? old.st_uid : (uid_t)-1, old.st_gid) < 0 && errno != EPERM &&
        errno != EINVAL)
        return -1;
    if (!xattrs_differ(from, fd))
        return 0;
    return xattrs_mirror(from, fd) < 0 && errno != ENOTSUP ? -1 : 0;
}

static int set_time(const struct model_file *file, const struct location *at)
{
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, file->first.modified };
    return utimensat(at->dir, at->name, times, AT_SYMLINK_NOFOLLOW);
}

static int write_contents(const struct model *model, const struct model_file *file, int fd)
{
    AUTO_CLOSE int from = old_version_open_contents(model, file);
    AUTO_CLOSE int to = from < 0 ? -1 : descriptor_reopen(fd, O_WRONLY | O_TRUNC);
    if (to < 0 || file_copy_contents(from, to, model->is_interruptible ? interrupt_is_pending : NULL) < 0)
        return -1;
    return model_flushes_singly(model) && fsync(to) < 0 && errno != EINVAL ? -1 : 0;
}

/* EPERM: it is another's, or the file system has no modes. The contents are worth having all the same. */
static int fill(const struct model *model, const struct model_file *file, const struct location *at, bool is_new)
{
    struct stat status;
    AUTO_CLOSE int fd = open_path_only(at->dir, at->name, O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = ESTALE;
    if ((status.st_mode ^ file->first.mode) & S_IFMT)
        return -1;
    if ((set_mode(fd, status.st_mode | S_IRUSR | S_IWUSR) < 0 && errno != EPERM) ||
        (S_ISREG(status.st_mode) && write_contents(model, file, fd) < 0) || set_owner_and_xattrs(model, file, fd) < 0)
        return -1;
    AUTO_CLOSE int from = is_new ? old_version_open_attributes(model, file) : -1;
    if (from >= 0 && file->saved)
        xattrs_copy(from, fd, XATTRS_SYSTEM);
    if (set_mode(fd, file->first.mode) < 0 && errno != EPERM)
        return -1;
    return (is_new || !S_ISDIR(status.st_mode) || file->needs_times) && set_time(file, at) < 0 && errno != EPERM ? -1
                                                                                                                 : 0;
}

static int make_link(const struct model *model, const struct model_file *file, const struct location *at)
{
    AUTO_LOCATION old = NO_LOCATION;
    char text[PATH_MAX];
    return old_version_locate(model, file, &old) < 0 || read_link(old.dir, old.name, text) < 0
               ? -1
               : symlinkat(text, at->dir, at->name);
}

int rebuild_file(const struct model *model, const struct model_file *file, const struct location *at)
{
    mode_t type = file->first.mode & S_IFMT;
    /* Of a folder that the step only passed through, nothing is known. */
    if (type == S_IFDIR)
        return mkdirat(at->dir, at->name, file->first.inode ? S_IRWXU : ACCESSPERMS);
    if (type == S_IFREG) {
        AUTO_CLOSE int fd = openat(at->dir, at->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        return fd < 0 ? -1 : fill(model, file, at, true);
    }
    int status = type == S_IFLNK ? make_link(model, file, at) : mknodat(at->dir, at->name, type | 0600, 0);
    return status < 0 ? -1 : fill(model, file, at, true);
}

int rebuild_in_place(const struct model *model, const struct model_file *file, const struct location *at)
{
    if (file->needs_contents)
        return fill(model, file, at, file->is_fresh);
    if (file->needs_mode && rebuild_mode(at, file->first.mode) < 0)
        return -1;
    return file->needs_times ? set_time(file, at) : 0;
}
