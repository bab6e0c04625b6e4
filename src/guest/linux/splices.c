#include "guest/linux/splices.h"

#include "base/scope.h"
#include "guest/linux/calls/caller.h"

#include <sys/stat.h>

static bool is_file_or_pipe(const struct notification *call, uint64_t argument)
{
    struct stat status;
    AUTO_CLOSE int fd = caller_open_fd(call, (int)argument);
    return fd >= 0 && fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));
}

static void on_splice(void *owner, const struct notification *call)
{
    (void)owner;
    if (is_file_or_pipe(call, call->args[0]) && is_file_or_pipe(call, call->args[2]))
        notify_continue(call);
    else
        notify_return(call, EINVAL);
}

int splices_register(struct loop *loop, cordon_error *error)
{
    return notify_register(loop, CALL_SPLICE, NOTIFY_IF_POSSIBLE, on_splice, NULL, error);
}
