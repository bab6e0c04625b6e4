#include "os/file_writers.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

struct open_file {
    dev_t device;
    ino_t inode;
};

static int compare_files(const void *left, const void *right)
{
    const struct open_file *a = left;
    const struct open_file *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

/* The mode of a descriptor's link tells how it was opened. */
static void list_descriptors(int proc, const char *pid, struct file_writers *writers)
{
    char path[NAME_MAX + sizeof("/fd")];
    text_print(path, sizeof(path), "%s/fd", pid);
    AUTO_CLOSEDIR DIR *listing = listing_open(proc, path);
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !(status.st_mode & S_IWUSR) ||
            fstatat(dirfd(listing), entry->d_name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        struct open_file *file = array_append(&writers->files, &writers->count, sizeof(*file));
        if (file)
            *file = (struct open_file){ status.st_dev, status.st_ino };
    }
}

static bool proc_shows_writer(const struct stat *file, struct file_writers *writers)
{
    AUTO_CLOSEDIR DIR *proc = writers->listed ? NULL : listing_open(AT_FDCWD, "/proc");
    writers->listed = true;
    for (struct dirent *entry; proc && (entry = listing_next(proc));)
        if (isdigit((unsigned char)entry->d_name[0]))
            list_descriptors(dirfd(proc), entry->d_name, writers);
    if (proc && writers->count)
        qsort(writers->files, writers->count, sizeof(*writers->files), compare_files);
    const struct open_file key = { file->st_dev, file->st_ino };
    return writers->count && bsearch(&key, writers->files, writers->count, sizeof(key), compare_files);
}

/* A file server's client refuses a lease that the server has not delegated, whoever has the file open. */
static bool leases_are_reliable(int fd)
{
    int kind = filesystem_kind(fd);
    return kind >= 0 && kind != FILESYSTEM_NETWORK;
}

/* The kernel refuses a read lease while any process has the file open or mapped for writing. Only the owner may ask. */
static bool has_writer(int fd, const struct stat *file, struct file_writers *writers)
{
    /* A writer that comes during the lease would otherwise end this process with SIGIO. */
    if (fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
        fcntl(fd, F_SETLEASE, F_UNLCK);
        return false;
    }
    return (fd >= 0 && errno == EAGAIN && leases_are_reliable(fd)) || proc_shows_writer(file, writers);
}

static bool is_locked(int fd)
{
    struct flock range = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
    if (fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK)
        return true;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

bool file_writers_or_locks_exist(struct file_writers *writers, int dir, const char *name)
{
    struct stat file;
    if (fstatat(dir, name, &file, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(file.st_mode))
        return false;
    AUTO_CLOSE int fd = open_regular(dir, name);
    return has_writer(fd, &file, writers) || (fd >= 0 && is_locked(fd));
}

void file_writers_free(struct file_writers *writers)
{
    free(writers->files);
    *writers = (struct file_writers){ 0 };
}
