#include "guest/linux/nested.h"

#include "base/scope.h"
#include "guest/linux/calls/caller.h"
#include "guest/linux/new_mounts.h"

#include <linux/capability.h>

/* The attribute's name lies in memory, where it could change after a look. Its size does not, and the kernel takes
 * file capabilities in these two alone. */
static void on_set_attribute(void *owner, const struct notification *call)
{
    (void)owner;
    bool may_be_capabilities = call->args[3] == XATTR_CAPS_SZ_2 || call->args[3] == XATTR_CAPS_SZ_3;
    if (may_be_capabilities && caller_has_capability(call, CAP_SETFCAP) != 0)
        notify_return(call, EPERM);
    else
        notify_pass(call);
}

int nested_register(struct loop *loop, cordon_error *error)
{
    static const struct {
        enum notified_call call;
        notify_handler *handler;
    } calls[] = {
        { CALL_MOUNT, new_mounts_on_mount },  { CALL_FSOPEN, new_mounts_on_fsopen },
        { CALL_SETXATTR, on_set_attribute },  { CALL_LSETXATTR, on_set_attribute },
        { CALL_FSETXATTR, on_set_attribute }, { CALL_SETXATTRAT, NULL }, /* whose size lies in memory too */
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i].call, NOTIFY_REQUIRED, calls[i].handler, NULL, error);
    return status;
}
