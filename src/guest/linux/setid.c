#include "guest/linux/setid.h"

#include "base/scope.h"
#include "guest/linux/notify.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Every form of chmod, as fchmodat2 would put it. */
struct change {
    int dir;
    char path[PATH_MAX];
    mode_t mode;
    unsigned flags;
};

static int read_change(const struct notification *call, struct change *change)
{
    const uint64_t *args = call->args;
    bool at = call->call == CALL_FCHMODAT || call->call == CALL_FCHMODAT2;
    change->dir = call->call == CALL_CHMOD ? AT_FDCWD : (int)args[0];
    change->mode = (mode_t)args[at ? 2 : 1] & ALLPERMS;
    change->flags = call->call == CALL_FCHMODAT2 ? (unsigned)args[3] : call->call == CALL_FCHMOD ? AT_EMPTY_PATH : 0;
    change->path[0] = '\0';
    if (call->call == CALL_FCHMOD) {
        errno = EBADF;
        return change->dir < 0 ? -1 : 0;
    }
    errno = EINVAL;
    if (change->flags & ~(unsigned)(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return -1;
    return notify_read_path(call, args[at], change->path);
}

/* C libraries and tar reach a descriptor's file as /proc/self/fd/N, where "self" must be the caller. */
static const char *unfold_descriptor(struct change *change)
{
    static const char *const folders[] = { "/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/" };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *number = change->path + strlen(folders[i]);
        size_t digits = strncmp(change->path, folders[i], strlen(folders[i])) == 0 ? strspn(number, "0123456789") : 0;
        if (digits && digits < 10 && (number[digits] == '/' || !number[digits])) {
            change->dir = (int)strtol(number, NULL, 10);
            change->flags |= AT_EMPTY_PATH;
            return number + digits + strspn(number + digits, "/");
        }
    }
    return change->path;
}

/* Any other magic link is refused, since it could lead to what only the guest holds. */
static int open_target(const struct notification *call, struct change *change)
{
    const char *path = unfold_descriptor(change);
    AUTO_CLOSE int dir = path[0] == '/' ? -1 : notify_open_fd(call, change->dir);
    if (path[0] != '/' && (dir < 0 || (!path[0] && (change->flags & AT_EMPTY_PATH))))
        return take_fd(&dir);
    struct open_how how = { .flags = O_PATH | O_CLOEXEC | (change->flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0),
                            .resolve = RESOLVE_NO_MAGICLINKS };
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

/* Returns 0 or an errno. */
static int change_mode(const struct notification *call)
{
    struct change change;
    struct stat status;
    char path[DESCRIPTOR_PATH_SIZE];
    AUTO_CLOSE int target = read_change(call, &change) < 0 ? -1 : open_target(call, &change);
    if (target < 0 || fstat(target, &status) < 0)
        return errno;
    if (S_ISLNK(status.st_mode))
        return EOPNOTSUPP;
    descriptor_path(target, path);
    return chmod(path, S_ISDIR(status.st_mode) ? change.mode : change.mode & ~(mode_t)(S_ISUID | S_ISGID)) ? errno : 0;
}

static void on_chmod(void *owner, const struct notification *call)
{
    (void)owner;
    notify_return(call, change_mode(call));
}

int setid_register(struct loop *loop, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_CHMOD, CALL_FCHMOD, CALL_FCHMODAT, CALL_FCHMODAT2 };
    /* Its mode lies in memory. Programs fall back to openat, as on an older kernel. */
    int status = notify_register(loop, CALL_OPENAT2, NOTIFY_IF_POSSIBLE, NULL, NULL, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_IF_POSSIBLE, on_chmod, NULL, error);
    return status;
}
