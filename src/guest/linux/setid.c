#include "guest/linux/setid.h"

#include "base/scope.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/calls/caller.h"
#include "guest/linux/calls/target.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

static bool is_own_root(int root)
{
    struct statx theirs;
    struct statx ours;
    return statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 && theirs.stx_mnt_id == ours.stx_mnt_id &&
           theirs.stx_ino == ours.stx_ino;
}

/* A nested sandbox has mounts of its own, which say what a path means and whether it may be changed. */
static int resolve_in_root(const struct notification *call, int root, const struct path_argument *path,
                           struct target *target)
{
    bool is_absolute = path->text[0] == '/';
    struct open_how how = { .flags = O_PATH | O_CLOEXEC | (path->lookup == LOOKUP_FOLLOW ? 0 : O_NOFOLLOW),
                            .resolve = is_absolute ? RESOLVE_IN_ROOT : RESOLVE_BENEATH };
    AUTO_CLOSE int folder = is_absolute ? -1 : caller_open_fd(call, path->dir);
    target->file = (int)syscall(SYS_openat2, is_absolute ? root : folder, path->text, &how, sizeof(how));
    return target->file >= 0 ? 0 : errno == EXDEV ? EPERM : errno;
}

static int resolve(const struct notification *call, const struct path_argument *path, struct target *target)
{
    AUTO_CLOSE int root = caller_open_link(call, "root", O_PATH);
    if (root < 0)
        return errno;
    return path->lookup == LOOKUP_DESCRIPTOR || is_own_root(root) ? target_resolve(call, path, target)
                                                                  : resolve_in_root(call, root, path, target);
}

/* Returns 0 or an errno. */
static int change_mode(const struct notification *call)
{
    struct request request;
    struct stat status;
    char path[DESCRIPTOR_PATH_SIZE];
    AUTO_TARGET(target);
    int cause = request_read(call, &request);
    if (cause || (cause = resolve(call, request.paths, &target)))
        return cause;
    if (target_file(&target) < 0 || fstat(target.file, &status) < 0)
        return errno;
    if (S_ISLNK(status.st_mode))
        return EOPNOTSUPP;
    mode_t mode = file_mode_to_set(status.st_mode, (mode_t)request.values[0]);
    if (!(cause = guest_identity_borrow(call)) && chmod(descriptor_path(target.file, path), mode) < 0)
        cause = errno;
    guest_identity_resume();
    return cause;
}

static void on_chmod(void *owner, const struct notification *call)
{
    (void)owner;
    notify_return(call, change_mode(call));
}

int setid_register(struct loop *loop, bool allows_openat2, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_CHMOD, CALL_FCHMOD, CALL_FCHMODAT, CALL_FCHMODAT2 };
    /* Its mode lies in memory. Programs fall back to openat, as on an older kernel. */
    int status = allows_openat2 ? 0 : notify_register(loop, CALL_OPENAT2, NOTIFY_IF_POSSIBLE, NULL, NULL, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_IF_POSSIBLE, on_chmod, NULL, error);
    return status;
}
