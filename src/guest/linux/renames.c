#include "guest/linux/renames.h"

#include "base/list.h"
#include "base/scope.h"
#include "guest/folder_rebuild.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/calls/caller.h"
#include "os/descriptors.h"
#include "os/locate.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { MAX_QUEUED = 32 * 1024 };

/* The guest has one thread, and one rebuild at a time: other renames wait, and so never see one half done. */
static struct {
    struct loop *loop;
    struct watch rebuilt;       /* the rebuilder's pipe */
    struct notification *queue; /* the first is the one that the rebuilder works for */
    size_t queued;
} renames;

/* Finds the rename's first (0) or second (1) path, as the waiting process means it. */
static int locate_argument(const struct notification *rename, size_t which, struct location *at)
{
    bool plain = rename->call == CALL_RENAME;
    char path[PATH_MAX];
    if (notify_read_path(rename, rename->args[plain ? which : 2 * which + 1], path) < 0)
        return -1;
    AUTO_CLOSE int from = path[0] == '/' ? -1 : caller_open_fd(rename, plain ? AT_FDCWD : (int)rename->args[2 * which]);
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

/* The host's own folders may be on an overlay too, as in a container, and there the broker makes every change. */
static bool is_in_root(const struct location *at)
{
    AUTO_TARGET(folder);
    return broker.setup.area_count &&
           (target_of_fd(open_path_only(at->dir, at->name, O_NOFOLLOW), &folder) != 0 || context_root_of(folder.path));
}

/* Commands go on reading while the entries lie in a folder of another name. */
static bool keeps_denials(int dir, const char *name)
{
    AUTO_TARGET(folder);
    return !broker.judges_reads || (target_of_fd(open_path_only(dir, name, O_NOFOLLOW), &folder) == 0 &&
                                    folder.dir >= 0 && reads_allow_move(folder.path));
}

/* In a process of its own, since it may copy gigabytes. The pipe closes however that ends. */
static bool start_rebuilder(const struct notification *rename, const struct location *from, const struct location *to,
                            bool both)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        const int kept[] = { from->dir, to->dir, writing };
        if (guest_identity_borrow(rename) != 0)
            _exit(1);
        close_all_but(kept, COUNT_OF(kept));
        if (is_folder(from) && !is_in_root(from))
            folder_rebuild_if_needed(from->dir, from->name, keeps_denials);
        if (both && is_folder(to) && !is_in_root(to))
            folder_rebuild_if_needed(to->dir, to->name, keeps_denials);
        _exit(0);
    }
    if (pid > 0)
        watch_set(renames.loop, &renames.rebuilt, take_fd(&reading), POLLIN);
    return pid > 0;
}

/* Returns whether a rebuilder now works for this rename. */
static bool prepare(const struct notification *rename)
{
    AUTO_LOCATION from = NO_LOCATION;
    AUTO_LOCATION to = NO_LOCATION;
    bool exchange = rename->call == CALL_RENAMEAT2 && (rename->args[4] & RENAME_EXCHANGE);
    return locate_argument(rename, 0, &from) == 0 && (exchange || is_folder(&from)) &&
           locate_argument(rename, 1, &to) == 0 && on_one_overlay(&from, &to) &&
           start_rebuilder(rename, &from, &to, exchange);
}

static void release_first(void)
{
    notify_pass(renames.queue);
    memmove(renames.queue, renames.queue + 1, --renames.queued * sizeof(*renames.queue));
}

static void work_through_queue(void)
{
    while (renames.queued && !prepare(renames.queue))
        release_first();
}

static void on_rebuilt(void *owner, short revents)
{
    (void)owner;
    (void)revents;
    watch_stop(&renames.rebuilt);
    close(renames.rebuilt.fd);
    release_first();
    work_through_queue();
}

static void on_rename(void *owner, const struct notification *rename)
{
    struct notification *last =
        renames.queued < MAX_QUEUED ? array_append(&renames.queue, &renames.queued, sizeof(*last)) : NULL;
    (void)owner;
    if (!last) {
        notify_return(rename, ENOMEM);
        return;
    }
    *last = *rename;
    if (renames.queued == 1)
        work_through_queue();
}

int renames_register(struct loop *loop, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_RENAME, CALL_RENAMEAT, CALL_RENAMEAT2 };
    int status = 0;
    renames.loop = loop;
    renames.rebuilt.ready = on_rebuilt;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_REQUIRED, on_rename, NULL, error);
    return status;
}
