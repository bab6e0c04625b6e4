#include "guest/linux/accounts/signals.h"

#include "base/text.h"
#include "guest/linux/calls/caller.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 if the process has gone. */
static ino_t namespace_of(pid_t process)
{
    char path[32];
    struct stat status;
    text_print(path, sizeof(path), "/proc/%d/ns/user", process);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A group goes by its leader. Cordon's own processes each lead theirs, or are in the guest's. */
static bool needs_guest(const struct notification *call, pid_t target)
{
    if (target == 0 || target == -1 || target == INT_MIN || caller_has_capability(call, CAP_KILL) != 1)
        return false;
    pid_t process = target < 0 ? -target : target;
    ino_t own = namespace_of(getpid());
    return namespace_of(call->thread) != own && namespace_of(process) == own && !caller_is_kept_from(call, process);
}

static void on_kill(void *owner, const struct notification *call)
{
    pid_t target = (pid_t)call->args[0];
    (void)owner;
    if (needs_guest(call, target))
        notify_return(call, kill(target, (int)call->args[1]) < 0 ? errno : 0);
    else
        notify_continue(call);
}

int signals_register(struct loop *loop, cordon_error *error)
{
    return notify_register(loop, CALL_KILL, NOTIFY_IF_POSSIBLE, on_kill, NULL, error);
}
