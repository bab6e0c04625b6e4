#include "workspace/snapshot/layer_entry.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file_copy.h"
#include "os/locate.h"
#include "os/tree_capture.h"
#include "os/xattr.h"

#include <fcntl.h>
#include <string.h>

enum { PIECE_BYTES = 64 * 1024, BLOCK_BYTES = 512, LINK_NAME_SIZE = 2 * DECIMAL_SIZE };

void layer_entry_adjust(const struct layer_task *task, struct stat *status)
{
    status->st_uid = status->st_uid == task->from.uid ? task->to.uid : status->st_uid;
    status->st_gid = status->st_gid == task->from.gid ? task->to.gid : status->st_gid;
    if (!S_ISDIR(status->st_mode))
        status->st_mode &= (mode_t) ~(S_ISUID | S_ISGID);
}

static off_t next_data(int fd, off_t offset, off_t size)
{
    off_t found = tree_capture_next_data(fd, offset);
    return found < 0 && errno == ENXIO ? size : found;
}

/* Passes over what is a hole in both, since a sparse file may have any size. */
static bool have_same_contents(int a, int b, off_t size)
{
    static char pieces[2][PIECE_BYTES];
    for (off_t offset = 0; offset < size;) {
        if (size > PIECE_BYTES) {
            off_t in_a = next_data(a, offset, size);
            off_t in_b = next_data(b, offset, size);
            if ((offset = in_a < in_b ? in_a : in_b) < 0 || offset >= size)
                return offset >= 0;
        }
        ssize_t got = pread(a, pieces[0], PIECE_BYTES, offset);
        if (got <= 0 || pread(b, pieces[1], (size_t)got, offset) != got ||
            memcmp(pieces[0], pieces[1], (size_t)got) != 0)
            return false;
        offset += got;
    }
    return true;
}

static bool have_same_text(const struct source_entry *source, int dir, const char *name)
{
    char ours[PATH_MAX];
    char theirs[PATH_MAX];
    return read_link(source->dir, source->name, ours) == 0 && read_link(dir, name, theirs) == 0 &&
           strcmp(ours, theirs) == 0;
}

bool layer_entry_is_stored(const struct source_entry *source, int dir, const char *name)
{
    const struct stat *ours = &source->status;
    struct stat stored;
    if (fstatat(dir, name, &stored, AT_SYMLINK_NOFOLLOW) < 0 || stored.st_mode != ours->st_mode ||
        stored.st_uid != ours->st_uid || stored.st_gid != ours->st_gid ||
        stored.st_mtim.tv_sec != ours->st_mtim.tv_sec || stored.st_mtim.tv_nsec != ours->st_mtim.tv_nsec)
        return false;
    if (source->fd < 0)
        return !S_ISLNK(ours->st_mode) || have_same_text(source, dir, name);
    if (S_ISREG(ours->st_mode) && stored.st_size != ours->st_size)
        return false;
    AUTO_CLOSE int fd = tree_capture_open(dir, name);
    return fd >= 0 && !xattrs_differ(source->fd, fd) &&
           (S_ISDIR(ours->st_mode) || have_same_contents(source->fd, fd, ours->st_size));
}

bool layer_entry_holds(const struct source_entry *source, const char *text)
{
    size_t size = strlen(text);
    AUTO_FREE char *contents = source->fd >= 0 && source->status.st_size == (off_t)size ? malloc(size + 1) : NULL;
    return contents && pread(source->fd, contents, size, 0) == (ssize_t)size && memcmp(contents, text, size) == 0;
}

/* A host's file may belong to somebody whom the caller cannot give a file to. The copy is then the caller's. */
static bool is_owner_set(int status)
{
    return status == 0 || errno == EPERM || errno == EINVAL;
}

/* An access control list may likewise name an account that has no id here. */
int layer_entry_set_attributes(const struct source_entry *source, int fd)
{
    const struct stat *status = &source->status;
    if (!is_owner_set(fchown(fd, status->st_uid, status->st_gid)) ||
        (xattrs_copy(source->fd, fd, XATTRS_ORDINARY) < 0 && errno != EINVAL) ||
        fchmod(fd, status->st_mode & ALLPERMS) < 0)
        return -1;
    return futimens(fd, (const struct timespec[]){ status->st_atim, status->st_mtim });
}

static int set_attributes_by_name(const struct source_entry *source, int dir, mode_t permissions)
{
    const struct stat *status = &source->status;
    if (!is_owner_set(fchownat(dir, source->name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW)) ||
        (permissions && fchmodat(dir, source->name, permissions, 0) < 0))
        return -1;
    return utimensat(dir, source->name, (const struct timespec[]){ status->st_atim, status->st_mtim },
                     AT_SYMLINK_NOFOLLOW);
}

static int copy_file(const struct source_entry *source, int dir, uint64_t *bytes)
{
    AUTO_CLOSE int fd = openat(dir, source->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || file_copy_contents(source->fd, fd, NULL) < 0)
        return -1;
    *bytes += (uint64_t)source->status.st_blocks * BLOCK_BYTES;
    return layer_entry_set_attributes(source, fd);
}

/* Beyond the file system's most links to one file, a new copy takes over. */
static int copy_linked_file(const struct source_entry *source, int dir, int links, uint64_t *bytes)
{
    char key[LINK_NAME_SIZE];
    text_print(key, sizeof(key), "%llu.%llu", (unsigned long long)source->status.st_dev,
               (unsigned long long)source->status.st_ino);
    if (linkat(links, key, dir, source->name, 0) == 0)
        return 0;
    if ((errno != ENOENT && (errno != EMLINK || unlinkat(links, key, 0) < 0)) || copy_file(source, dir, bytes) < 0)
        return -1;
    return linkat(dir, source->name, links, key, 0);
}

int layer_entry_copy(const struct source_entry *source, int dir, int links, uint64_t *bytes)
{
    char text[PATH_MAX];
    mode_t mode = source->status.st_mode;
    if (S_ISREG(mode))
        return source->status.st_nlink > 1 ? copy_linked_file(source, dir, links, bytes)
                                           : copy_file(source, dir, bytes);
    if (S_ISFIFO(mode))
        return mkfifoat(dir, source->name, 0) < 0 ? -1 : set_attributes_by_name(source, dir, mode & ALLPERMS);
    if (read_link(source->dir, source->name, text) < 0 || symlinkat(text, dir, source->name) < 0)
        return -1;
    return set_attributes_by_name(source, dir, 0);
}

int layer_entry_make_closed(const struct source_entry *source, int dir)
{
    if (!S_ISDIR(source->status.st_mode))
        return mknodat(dir, source->name, S_IFREG, 0) < 0 ? -1 : set_attributes_by_name(source, dir, 0);
    AUTO_CLOSE int folder = mkdirat(dir, source->name, 0700) < 0 ? -1 : open_folder(dir, source->name);
    if (folder < 0 || tree_capture_make_opaque(folder) < 0 || fchmod(folder, 0) < 0)
        return -1;
    return set_attributes_by_name(source, dir, 0);
}
