/* Chooses which handlers register with the dispatcher of guest/linux/notify.h. */
#include "guest/intercept.h"

#include "guest/linux/notify.h"
#include "guest/linux/renames.h"
#include "guest/linux/scheduling.h"
#include "guest/linux/setid.h"
#include "guest/linux/socketcall.h"
#include "guest/linux/splices.h"

#include <errno.h>

/* In a slot process. */
static bool slot_has_entered;
static int slot_errno;

int intercept_start(struct loop *loop, const struct setup *setup, const struct evidence *evidence, bool tunnelled,
                    cordon_error *error)
{
    if (setup->filter == FILTER_NONE)
        return 0;
    int status = setid_register(loop, error);
    if (status == 0)
        status = socketcall_register(loop, error);
    if (status == 0 && (setup->filter == FILTER_SHARED_ONLINE || setup->filter == FILTER_SHARED_OFFLINE))
        status = scheduling_register(loop, evidence->walls & WALL_LANDLOCK, error);
    return status == 0 && tunnelled ? splices_register(loop, error) : status;
}

int intercept_renames(struct loop *loop, cordon_error *error)
{
    return renames_register(loop, error);
}

int intercept_enter_command(void)
{
    if (!slot_has_entered)
        return notify_enter();
    errno = slot_errno;
    return slot_errno ? -1 : 0;
}

void intercept_enter_slot(void)
{
    slot_errno = notify_enter() < 0 ? errno : 0;
    slot_has_entered = true;
}
