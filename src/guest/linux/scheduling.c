#include "guest/linux/scheduling.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/calls/caller.h"
#include "guest/linux/calls/notify.h"

/* Reading this link takes the right to trace, which Landlock ends at the sandbox. Returns 0 or an errno. */
static int check_target(const struct notification *call, pid_t target)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/cwd", target);
    if (readlink(path, &(char){ 0 }, 1) < 0)
        return errno == ENOENT ? ESRCH : EPERM;
    return caller_is_kept_from(call, target) ? EPERM : 0;
}

static void on_change(void *owner, const struct notification *call)
{
    bool id_is_second = call->call == CALL_SETPRIORITY || call->call == CALL_IOPRIO_SET;
    bool only_reads = call->call == CALL_PRLIMIT && !call->args[2];
    int cause = only_reads ? 0 : check_target(call, (pid_t)call->args[id_is_second]);
    (void)owner;
    if (cause)
        notify_return(call, cause);
    else
        notify_continue(call);
}

int scheduling_register(struct loop *loop, bool has_landlock, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_SCHED_SETAFFINITY,  CALL_SCHED_SETATTR, CALL_SCHED_SETPARAM,
                                                CALL_SCHED_SETSCHEDULER, CALL_PRLIMIT,       CALL_SETPRIORITY,
                                                CALL_IOPRIO_SET };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_IF_POSSIBLE, has_landlock ? on_change : NULL, NULL, error);
    return status;
}
