/* The TTL and the idle TTL. A sandbox expires when the wall clock reaches the time in its record, or when its TTL has
 * really passed, whichever comes first: so neither a suspend nor a clock that is set back keeps it alive. */
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "policy/profile_apply.h"
#include "sandbox/supervisor/execs.h"
#include "sandbox/supervisor/reachability.h"

#include <sys/timerfd.h>

enum { MAX_TTL_DAYS = 3650 };
#define MAX_TTL_MS (MAX_TTL_DAYS * UINT64_C(86400000))

static uint64_t boot_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void set_alarm(struct alarm *alarm, uint64_t due_ms)
{
    struct itimerspec due = { .it_value = { (time_t)(due_ms / 1000), (long)(due_ms % 1000) * 1000000 } };
    timerfd_settime(alarm->fd, TFD_TIMER_ABSTIME, &due, NULL);
}

/* A use only notes the time. The alarm is moved on when it rings too early. */
static void set_alarms(struct resident *resident)
{
    struct deadline *deadline = &resident->deadline;
    bool idle_first = deadline->idle_ms && deadline->idle_ms < deadline->expires_ms - deadline->last_use_ms &&
                      deadline->last_use_ms < deadline->expires_ms;
    set_alarm(&deadline->boot_alarm, idle_first ? deadline->last_use_ms + deadline->idle_ms : deadline->expires_ms);
    set_alarm(&deadline->wall_alarm, (uint64_t)resident->record.expires_at_ms);
}

void deadline_note_use(struct resident *resident)
{
    if (resident->deadline.idle_ms)
        resident->deadline.last_use_ms = boot_now_ms();
}

static bool in_use(const struct resident *resident)
{
    for (const struct connection *connection = resident->connections; connection; connection = connection->next)
        if (connection->purpose == PURPOSE_FILES || connection->caller.job)
            return true;
    return execs_running(resident) > 0;
}

static void expire(struct resident *resident, const char *cause)
{
    watch_stop(&resident->deadline.boot_alarm.watch);
    watch_stop(&resident->deadline.wall_alarm.watch);
    resident_end(resident, STATE_EXPIRED, ACTOR_AUTOMATION, cause);
}

static void on_alarm(void *owner, short revents)
{
    struct resident *resident = owner;
    struct deadline *deadline = &resident->deadline;
    char idle[QUANTITY_TEXT_SIZE];
    char cause[sizeof("it was idle for ") + QUANTITY_TEXT_SIZE];
    (void)revents;
    if (in_use(resident))
        deadline_note_use(resident);
    text_print(cause, sizeof(cause), "it was idle for %s", format_duration(deadline->idle_ms, idle));
    if (boot_now_ms() >= deadline->expires_ms || clock_wall_ms() >= resident->record.expires_at_ms)
        expire(resident, "its TTL ran out");
    else if (deadline->idle_ms && boot_now_ms() - deadline->last_use_ms >= deadline->idle_ms)
        expire(resident, cause);
    else
        set_alarms(resident);
}

static int settle_ttl(const struct resident *resident, uint64_t requested_ms, uint64_t *ttl_ms, cordon_error *error)
{
    int status = profile_settle_ttl(resident->policy->profile, requested_ms, ttl_ms, error);
    if (status == 0 && *ttl_ms > MAX_TTL_MS)
        return fail(error, CORDON_ERROR_LIMIT, "the TTL is above the maximum of %d days", MAX_TTL_DAYS);
    return status;
}

int deadline_settle(struct resident *resident, cordon_error *error)
{
    const struct profile *profile = resident->policy->profile;
    resident->deadline.idle_ms = profile ? profile->ttl.idle_ms : 0;
    return settle_ttl(resident, resident->policy->ttl_ms, &resident->deadline.ttl_ms, error);
}

static int open_alarm(struct resident *resident, struct alarm *alarm, clockid_t clock, cordon_error *error)
{
    *alarm = (struct alarm){
        .fd = timerfd_create(clock, TFD_CLOEXEC | TFD_NONBLOCK),
        .watch = { .ready = on_alarm, .owner = resident },
    };
    if (alarm->fd < 0)
        return fail_errno(error, "make a timer for the TTL");
    watch_set(&resident->loop, &alarm->watch, alarm->fd, POLLIN);
    return 0;
}

int deadline_start(struct resident *resident, cordon_error *error)
{
    struct deadline *deadline = &resident->deadline;
    if (open_alarm(resident, &deadline->boot_alarm, CLOCK_BOOTTIME, error) < 0 ||
        open_alarm(resident, &deadline->wall_alarm, CLOCK_REALTIME, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    deadline->began_ms = deadline->last_use_ms = boot_now_ms();
    deadline->expires_ms = deadline->began_ms + deadline->ttl_ms;
    resident->record.expires_at_ms = clock_wall_ms() + (int64_t)deadline->ttl_ms;
    set_alarms(resident);
    return reachability_set_deadline(resident, deadline->ttl_ms, error);
}

int deadline_extend(struct resident *resident, uint64_t ttl_ms, const char *actor, cordon_error *error)
{
    struct deadline *deadline = &resident->deadline;
    const struct profile *profile = resident->policy->profile;
    int status = settle_ttl(resident, ttl_ms, &ttl_ms, error);
    if (status < 0)
        return status;
    uint64_t now_ms = boot_now_ms();
    uint64_t lived_ms = now_ms - deadline->began_ms;
    bool cut = profile && profile->ttl.max_ms && lived_ms + ttl_ms > profile->ttl.max_ms;
    if (cut)
        ttl_ms = lived_ms < profile->ttl.max_ms ? profile->ttl.max_ms - lived_ms : 0;
    int64_t expires_at_ms = clock_wall_ms() + (int64_t)ttl_ms;
    if ((status = reachability_set_deadline(resident, ttl_ms, error)) < 0 ||
        (status = ledger_extend(resident, expires_at_ms, actor, error)) < 0)
        return status;
    deadline->expires_ms = now_ms + ttl_ms;
    deadline->last_use_ms = now_ms;
    set_alarms(resident);
    return cut;
}
