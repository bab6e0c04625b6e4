#include "guest/linux/refused_calls.h"

#include "base/scope.h"
#include "guest/denial_reports.h"
#include "guest/linux/calls/notify.h"

#include <errno.h>

static const struct refused_call {
    enum notified_call call;
    enum denial_cause cause;
    const char *name;
} calls[] = {
    { CALL_CLONE, DENIED_NESTING, "clone" },
    { CALL_UNSHARE, DENIED_NESTING, "unshare" },
    { CALL_SETNS, DENIED_NESTING, "setns" },
    { CALL_CHROOT, DENIED_NESTING, "chroot" },
    { CALL_PIVOT_ROOT, DENIED_NESTING, "pivot_root" },
    { CALL_MOUNT, DENIED_NESTING, "mount" },
    { CALL_UMOUNT, DENIED_NESTING, "umount" },
    { CALL_FSOPEN, DENIED_NESTING, "fsopen" },
    { CALL_SETHOSTNAME, DENIED_ADMINISTRATION, "sethostname" },
    { CALL_CLOCK_SETTIME, DENIED_ADMINISTRATION, "clock_settime" },
};

static void refuse(void *owner, const struct notification *call)
{
    const struct refused_call *refused = owner;
    denial_reports_send(call->slot,
                        &(struct denial_report){ .cause = (uint8_t)refused->cause, .target = refused->name });
    notify_return(call, EPERM);
}

int refused_calls_register(struct loop *loop, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i].call, NOTIFY_IF_POSSIBLE, refuse, (void *)&calls[i], error);
    return status;
}
