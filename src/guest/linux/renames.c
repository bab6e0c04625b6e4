#include "guest/linux/renames.h"

#include "base/list.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/notify.h"
#include "os/file.h"
#include "os/linux/descriptors.h"
#include "os/locate.h"
#include "os/xattr.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { MAX_DEPTH = 256, OWN_NAME_SIZE = 24, MAX_QUEUED = 32 * 1024 };

/* The guest has one thread, and one rebuild at a time: other renames wait, and so never see one half done. */
static struct {
    struct loop *loop;
    struct watch rebuilt;       /* the rebuilder's pipe */
    struct notification *queue; /* the first is the one that the rebuilder works for */
    size_t queued;
} mender;

static int make_own_folder(int dir, char name[OWN_NAME_SIZE])
{
    char suffix[13];
    if (text_random(suffix, sizeof(suffix), NULL) < 0)
        return -1;
    text_print(name, OWN_NAME_SIZE, ".cordon-%s", suffix);
    return mkdirat(dir, name, S_IRWXU) < 0 ? -1 : open_folder(dir, name);
}

static int rebuild(int dir, const char *name, unsigned depth);

static int move_entry(int from, int to, const char *name, unsigned depth)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    /* A folder that gets another parent must itself be writable. */
    bool closed = S_ISDIR(status.st_mode) && !(status.st_mode & S_IWUSR) &&
                  fchmodat(from, name, (status.st_mode & ALLPERMS) | S_IWUSR, 0) == 0;
    int moved = renameat(from, name, to, name);
    if (moved < 0 && errno == EXDEV && S_ISDIR(status.st_mode) && rebuild(from, name, depth + 1) == 0)
        moved = renameat(from, name, to, name);
    return closed && fchmodat(moved < 0 ? from : to, name, status.st_mode & ALLPERMS, 0) < 0 ? -1 : moved;
}

static int move_entries(int from, int to, unsigned depth)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(from, ".");
    for (struct dirent *entry; listing && (entry = listing_next(listing));)
        if (move_entry(from, to, entry->d_name, depth) < 0)
            return -1;
    return listing ? 0 : -1;
}

static int rebuild(int dir, const char *name, unsigned depth)
{
    struct stat status;
    char own_name[OWN_NAME_SIZE];
    if (depth == MAX_DEPTH || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        fchmodat(dir, name, (status.st_mode & ALLPERMS) | S_IRWXU, 0) < 0)
        return -1;
    AUTO_CLOSE int old = open_folder(dir, name);
    AUTO_CLOSE int fresh = old < 0 ? -1 : make_own_folder(dir, own_name);
    bool rebuilt = fresh >= 0 && xattrs_mirror(old, fresh) == 0 && move_entries(old, fresh, depth) == 0 &&
                   renameat(dir, own_name, dir, name) == 0;
    if (!rebuilt && fresh >= 0 && move_entries(fresh, old, depth) == 0)
        unlinkat(dir, own_name, AT_REMOVEDIR);
    const struct timespec times[2] = { status.st_atim, status.st_mtim };
    utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW);
    return fchmodat(dir, name, status.st_mode & ALLPERMS, 0) < 0 || !rebuilt ? -1 : 0;
}

/* A rename onto a folder that is not empty does nothing, and tells whether the overlay would have refused it first. */
int folder_make_movable(int dir, const char *name)
{
    char own_name[OWN_NAME_SIZE];
    AUTO_CLOSE int decoy = make_own_folder(dir, own_name);
    if (decoy < 0)
        return -1;
    bool stuck = mkdirat(decoy, "filler", S_IRWXU) == 0 && renameat(dir, name, dir, own_name) < 0 && errno == EXDEV;
    remove_tree(dir, own_name);
    return stuck ? rebuild(dir, name, 0) : 0;
}

/* Finds the rename's first (0) or second (1) path, as the waiting process means it. */
static int locate_argument(const struct notification *rename, size_t which, struct location *at)
{
    bool plain = rename->call == CALL_RENAME;
    char path[PATH_MAX];
    if (notify_read_path(rename, rename->args[plain ? which : 2 * which + 1], path) < 0)
        return -1;
    AUTO_CLOSE int from = path[0] == '/' ? -1 : notify_open_fd(rename, plain ? AT_FDCWD : (int)rename->args[2 * which]);
    return locate(from, path, 0, at);
}

static bool is_folder(const struct location *at)
{
    struct stat status;
    return fstatat(at->dir, at->name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
           strcmp(at->name, ".") != 0;
}

static bool on_one_overlay(const struct location *from, const struct location *to)
{
    struct statfs system;
    struct stat folders[2];
    return fstatfs(from->dir, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
           fstat(from->dir, &folders[0]) == 0 && fstat(to->dir, &folders[1]) == 0 &&
           folders[0].st_dev == folders[1].st_dev;
}

/* In a process of its own, since it may copy gigabytes. The pipe closes however that ends. */
static bool start_rebuilder(const struct location *from, const struct location *to, bool both)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        const int kept[] = { from->dir, to->dir, writing };
        close_all_but(kept, COUNT_OF(kept));
        if (is_folder(from))
            folder_make_movable(from->dir, from->name);
        if (both && is_folder(to))
            folder_make_movable(to->dir, to->name);
        _exit(0);
    }
    if (pid > 0)
        watch_set(mender.loop, &mender.rebuilt, take_fd(&reading), POLLIN);
    return pid > 0;
}

/* Returns whether a rebuilder now works for this rename. */
static bool prepare(const struct notification *rename)
{
    AUTO_LOCATION from = NO_LOCATION;
    AUTO_LOCATION to = NO_LOCATION;
    bool exchange = rename->call == CALL_RENAMEAT2 && (rename->args[4] & RENAME_EXCHANGE);
    return locate_argument(rename, 0, &from) == 0 && (exchange || is_folder(&from)) &&
           locate_argument(rename, 1, &to) == 0 && on_one_overlay(&from, &to) && start_rebuilder(&from, &to, exchange);
}

static void release_first(void)
{
    notify_continue(mender.queue);
    memmove(mender.queue, mender.queue + 1, --mender.queued * sizeof(*mender.queue));
}

static void work_through_queue(void)
{
    while (mender.queued && !prepare(mender.queue))
        release_first();
}

static void on_rebuilt(void *owner, short revents)
{
    (void)owner;
    (void)revents;
    watch_stop(&mender.rebuilt);
    close(mender.rebuilt.fd);
    release_first();
    work_through_queue();
}

static void on_rename(void *owner, const struct notification *rename)
{
    struct notification *last =
        mender.queued < MAX_QUEUED ? array_append(&mender.queue, &mender.queued, sizeof(*last)) : NULL;
    (void)owner;
    if (!last) {
        notify_return(rename, ENOMEM);
        return;
    }
    *last = *rename;
    if (mender.queued == 1)
        work_through_queue();
}

int renames_watch(struct loop *loop, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_RENAME, CALL_RENAMEAT, CALL_RENAMEAT2 };
    int status = 0;
    mender.loop = loop;
    mender.rebuilt.ready = on_rebuilt;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_REQUIRED, on_rename, NULL, error);
    return status;
}
