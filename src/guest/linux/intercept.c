/* Chooses which handlers register with the dispatcher of guest/linux/calls/notify.h. */
#include "guest/intercept.h"

#include "base/scope.h"
#include "guest/confine.h"
#include "guest/linux/accounts/signals.h"
#include "guest/linux/broker/acls.h"
#include "guest/linux/broker/broker.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/ownership.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/broker/turn.h"
#include "guest/linux/calls/notify.h"
#include "guest/linux/nested.h"
#include "guest/linux/refused_calls.h"
#include "guest/linux/renames.h"
#include "guest/linux/scheduling.h"
#include "guest/linux/setid.h"
#include "guest/linux/socketcall.h"
#include "guest/linux/splices.h"
#include "os/linux/seccomp/seccomp.h"

#include <errno.h>
#include <sys/prctl.h>

/* In a slot process. */
static bool slot_has_entered;
static int slot_errno;

/* With no broker, a chown to OVERFLOW_ID gets the same EPERM as one to any other group. */
static int register_other_ids(struct loop *loop, bool guards, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_CHOWN, CALL_LCHOWN, CALL_FCHOWN, CALL_FCHOWNAT };
    if (guards)
        return acls_register(loop, error);
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_IF_POSSIBLE, NULL, NULL, error);
    return status;
}

int intercept_start(struct loop *loop, struct setup *setup, struct message *message, struct evidence *evidence,
                    bool tunnelled, cordon_error *error)
{
    if (setup->filter == FILTER_NONE)
        return 0;
    bool guards = setup->guard.area_count && (evidence->walls & WALL_LANDLOCK);
    evidence->walls |= guards ? WALL_BROKER : 0;
    int status = guards ? broker_start(loop, &setup->guard, message_take_fd(message, 0), error)
                        : setid_register(loop, setup->filter == FILTER_NESTED, error);
    if (status == 0)
        status = socketcall_register(loop, error);
    if (status == 0 && (setup->filter == FILTER_SHARED_ONLINE || setup->filter == FILTER_SHARED_OFFLINE))
        status = scheduling_register(loop, evidence->walls & WALL_LANDLOCK, error);
    if (status == 0 && setup->filter == FILTER_NESTED)
        status = nested_register(loop, error);
    if (status == 0 && setup->filter == FILTER_PRIVATE_ROOT)
        status = signals_register(loop, error);
    /* A filter that was laid over the first refuses them all by itself. */
    if (seccomp_reports_calls() && setup->filter == FILTER_NAMESPACED && !setup->close_unix_sockets)
        evidence->walls |= WALL_REPORTED_CALLS;
    if (status == 0 && seccomp_reports_calls())
        status = refused_calls_register(loop, error);
    if (status == 0 && ownership_lacks_ids())
        status = register_other_ids(loop, guards, error);
    if (status == 0 && guards)
        status = nested_rules_register(loop, error);
    return status == 0 && tunnelled ? splices_register(loop, error) : status;
}

int intercept_renames(struct loop *loop, cordon_error *error)
{
    return renames_register(loop, error);
}

int intercept_enter_command(uint32_t slot)
{
    if (!slot_has_entered)
        return notify_enter(slot);
    errno = slot_errno;
    return slot_errno ? -1 : 0;
}

void intercept_enter_slot(uint32_t slot)
{
    slot_errno = notify_enter(slot) < 0 ? errno : 0;
    slot_has_entered = true;
}

void intercept_note_slot(pid_t pid, bool is_alive)
{
    reads_trust(pid, is_alive);
}

/* The broker must be able to read it. Commands still cannot, since its Landlock domain is none of theirs. */
int intercept_enter_file_worker(uint32_t number, const struct command_walls *walls)
{
    if (!broker_is_running())
        return 0;
    return confine_command(walls) < 0 || prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0
               ? -1
               : notify_enter(GUARD_FIRST_FILE_SLOT | number);
}

void intercept_begin_command(uint32_t slot)
{
    broker_end_step(slot);
}

void intercept_catch_up(uint32_t slot)
{
    broker_catch_up(slot);
    nested_rules_drop_unused();
}

void intercept_note_stop(void)
{
    turn_give_way();
}

void intercept_finish(void)
{
    broker_finish();
}
