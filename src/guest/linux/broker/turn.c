#include "guest/linux/broker/turn.h"

#include "base/scope.h"
#include "guest/denial_reports.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/broker/context.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/refused_writes.h"
#include "os/clock.h"

#include <errno.h>

/* The wait outlasts another sandbox's look-up in git's history. */
enum { IDLE_MS = 1, LONGEST_TURN_MS = 10, LONGEST_WAIT_MS = 15 * 1000, GIVE_WAY_MS = 100, SHARED_FOR_MS = 1000 };

static bool has_turn;
static uint64_t ends_ms;         /* at the latest */
static uint64_t shared_until_ms; /* another sandbox is about, so turns end as soon as they are idle */
static uint64_t brief_until_ms;  /* turns last for one call */

static void end_turn(void *owner)
{
    (void)owner;
    if (has_turn)
        keeper_link_ask(0, GUARD_END_TURN, NULL, -1, NULL);
    has_turn = false;
}

static struct timer timer = { .due = end_turn };

static int begin_turn(void)
{
    uint64_t deadline_ms = clock_now_ms() + LONGEST_WAIT_MS;
    struct message reply;
    int cause;
    while ((cause = keeper_link_ask(0, GUARD_BEGIN_TURN, NULL, -1, &reply)) == EBUSY && clock_now_ms() < deadline_ms)
        continue;
    if (cause)
        return cause;
    has_turn = true;
    ends_ms = clock_now_ms() + LONGEST_TURN_MS;
    if (cursor_u8(&reply.body)) {
        guard_note_other_sandbox(broker.guard);
        shared_until_ms = ends_ms + SHARED_FOR_MS;
    }
    return 0;
}

static uint64_t time_left_ms(void)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms >= ends_ms || now_ms < brief_until_ms)
        return 0;
    return now_ms < shared_until_ms ? IDLE_MS : ends_ms - now_ms;
}

int turn_take(uint32_t slot, const char *path)
{
    int cause = has_turn ? 0 : begin_turn();
    if (cause == EBUSY)
        denial_reports_send(slot, &(struct denial_report){ .cause = DENIED_TURN, .target = path });
    if (!cause)
        timer_start(broker.loop, &timer, time_left_ms());
    return cause;
}

int turn_resolve(const struct notification *call, const struct path_argument *argument, struct target *target)
{
    bool had_turn = has_turn;
    guest_identity_resume();
    int cause = target_resolve(call, argument, target);
    refused_writes_note(cause, target);
    if (!cause)
        cause = context_choose_account(call, target);
    if (cause || !context_root_of(target->path) || (cause = turn_take(call->slot, target->path)) || had_turn)
        return cause;
    target_close(target);
    return target_resolve(call, argument, target);
}

void turn_give_way(void)
{
    brief_until_ms = clock_now_ms() + GIVE_WAY_MS;
    end_turn(NULL);
}
