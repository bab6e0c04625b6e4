#include "guest/linux/setid.h"

#include "base/scope.h"
#include "guest/linux/calls/target.h"
#include "os/descriptors.h"

/* Returns 0 or an errno. */
static int change_mode(const struct notification *call)
{
    struct request request;
    struct stat status;
    char path[DESCRIPTOR_PATH_SIZE];
    AUTO_TARGET(target);
    int cause = request_read(call, &request);
    if (cause || (cause = target_resolve(call, request.paths, &target)))
        return cause;
    if (target_file(&target) < 0 || fstat(target.file, &status) < 0)
        return errno;
    if (S_ISLNK(status.st_mode))
        return EOPNOTSUPP;
    mode_t mode = file_mode_to_set(status.st_mode, (mode_t)request.values[0]);
    return chmod(descriptor_path(target.file, path), mode) < 0 ? errno : 0;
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
