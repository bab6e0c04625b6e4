#include "workspace/step/saved.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/file_copy.h"
#include "os/xattr.h"

#include <fcntl.h>

struct saved_name saved_name(uint32_t number)
{
    struct saved_name name;
    text_print(name.text, sizeof(name.text), "%u", number);
    return name;
}

static int open_file_or_folder(int dir, const char *name)
{
    int fd = open_regular(dir, name);
    return fd < 0 && errno == EISDIR ? open_folder(dir, name) : fd;
}

/* By descriptor, so that a file which takes the name meanwhile does not get the mode. */
int saved_open_unreadable(int dir, const char *name)
{
    char path[DESCRIPTOR_PATH_SIZE];
    struct stat status;
    int fd = open_file_or_folder(dir, name);
    if (fd >= 0 || errno != EACCES)
        return fd;
    AUTO_CLOSE int file = open_path_only(dir, name, O_NOFOLLOW);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    if (!(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
        chmod(descriptor_path(file, path), (status.st_mode & ALLPERMS) | S_IRUSR) < 0) {
        errno = EACCES;
        return -1;
    }
    fd = descriptor_reopen(file, O_RDONLY | O_NONBLOCK);
    int cause = errno;
    chmod(path, status.st_mode & ALLPERMS);
    errno = cause;
    return fd;
}

bool saved_is_needed(const struct location *file, const struct stat *status)
{
    if (!S_ISDIR(status->st_mode) || status->st_uid != geteuid() || status->st_gid != getegid())
        return true;
    AUTO_CLOSE int folder = open_folder(file->dir, file->name);
    return folder < 0 || xattrs_exist(folder);
}

int saved_link(int step_dir, uint32_t number, const struct location *file)
{
    return linkat(file->dir, file->name, step_dir, saved_name(number).text, 0);
}

/* Only root can give a file away, and others only to a group of their own. */
static int copy_owner_and_times(int dir, const char *name, const struct stat *status)
{
    if ((status->st_uid != geteuid() || status->st_gid != getegid()) &&
        fchownat(dir, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        (void)!fchownat(dir, name, (uid_t)-1, status->st_gid, AT_SYMLINK_NOFOLLOW);
    return utimensat(dir, name, (const struct timespec[]){ status->st_atim, status->st_mtim }, AT_SYMLINK_NOFOLLOW);
}

static int make_copy(int dir, const char *name, int from, mode_t type)
{
    if (S_ISDIR(type))
        return mkdirat(dir, name, 0700);
    if (S_ISFIFO(type) || S_ISSOCK(type))
        return mknodat(dir, name, (type & S_IFMT) | 0600, 0);
    errno = EINVAL;
    AUTO_CLOSE int source = S_ISREG(type) ? descriptor_reopen(from, O_RDONLY | O_NONBLOCK) : -1;
    AUTO_CLOSE int to = source < 0 ? -1 : openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 ? -1 : file_copy_contents(source, to, NULL);
}

/* Where the state folder cannot hold them, the contents are still worth having. */
static void copy_xattrs(int dir, const char *name, int from)
{
    AUTO_CLOSE int to = xattrs_exist(from) ? open_path_only(dir, name, O_NOFOLLOW) : -1;
    if (to >= 0) {
        xattrs_copy(from, to, XATTRS_SYSTEM);
        xattrs_copy(from, to, XATTRS_ORDINARY);
    }
}

/* By descriptor, so that a file which takes the name meanwhile does not get the mode. Each look at an extended
 * attribute takes the right to read. */
static int copy_any(int dir, const char *name, const struct location *file, const struct stat *status)
{
    char text[PATH_MAX];
    char path[DESCRIPTOR_PATH_SIZE];
    struct stat opened;
    if (S_ISLNK(status->st_mode))
        return read_link(file->dir, file->name, text) < 0 ? -1 : symlinkat(text, dir, name);
    AUTO_CLOSE int from = open_path_only(file->dir, file->name, O_NOFOLLOW);
    if (from < 0 || fstat(from, &opened) < 0)
        return -1;
    errno = ESTALE;
    if (opened.st_ino != status->st_ino || ((opened.st_mode ^ status->st_mode) & S_IFMT))
        return -1;
    descriptor_path(from, path);
    bool is_opened_up = !(opened.st_mode & S_IRUSR) && chmod(path, (opened.st_mode & ALLPERMS) | S_IRUSR) == 0;
    int result = make_copy(dir, name, from, opened.st_mode);
    int cause = errno;
    if (result == 0)
        copy_xattrs(dir, name, from);
    if (is_opened_up)
        chmod(path, opened.st_mode & ALLPERMS);
    errno = cause;
    return result < 0 || (fchmodat(dir, name, status->st_mode & ACCESSPERMS, 0) < 0 && errno != EPERM) ? -1 : 0;
}

int saved_copy(int step_dir, uint32_t number, const struct location *file, const struct stat *status)
{
    struct saved_name name = saved_name(number);
    if (copy_any(step_dir, name.text, file, status) == 0 && copy_owner_and_times(step_dir, name.text, status) == 0)
        return 0;
    int cause = errno;
    if (cause != EEXIST)
        saved_drop(step_dir, number);
    errno = cause;
    return -1;
}

void saved_drop(int step_dir, uint32_t number)
{
    if (unlinkat(step_dir, saved_name(number).text, 0) < 0 && errno != ENOENT)
        unlinkat(step_dir, saved_name(number).text, AT_REMOVEDIR);
}
