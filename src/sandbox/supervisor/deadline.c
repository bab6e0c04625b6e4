#include "sandbox/supervisor/deadline.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/wakeup.h"
#include "policy/profile_use.h"
#include "sandbox/supervisor/exec_table.h"
#include "sandbox/supervisor/reachability.h"
#include "sandbox/supervisor/record_updates.h"

enum { MAX_TTL_DAYS = 3650, MAX_PAUSE_DAYS = 30 };
#define MAX_TTL_MS (MAX_TTL_DAYS * UINT64_C(86400000))
#define MAX_PAUSE_MS (MAX_PAUSE_DAYS * UINT64_C(86400000))

/* How long it may live from now, paused or not. */
static uint64_t life_left_ms(const struct supervisor *supervisor, uint64_t now_ms)
{
    const struct profile *profile = supervisor->policy->profile;
    uint64_t lived_ms = now_ms - supervisor->deadline.began_ms;
    if (!profile || !profile->ttl.max_ms)
        return UINT64_MAX;
    return lived_ms < profile->ttl.max_ms ? profile->ttl.max_ms - lived_ms : 0;
}

static uint64_t shorter(uint64_t a_ms, uint64_t b_ms)
{
    return a_ms < b_ms ? a_ms : b_ms;
}

/* A use only notes the time. The alarm is moved on when it rings too early. */
static void set_alarms(struct supervisor *supervisor)
{
    struct deadline *deadline = &supervisor->deadline;
    bool idle_first = deadline->idle_ms && !deadline->paused_ms &&
                      deadline->idle_ms < deadline->expires_ms - deadline->last_use_ms &&
                      deadline->last_use_ms < deadline->expires_ms;
    watch_set(&supervisor->loop, &deadline->boot_alarm.watch, deadline->boot_alarm.fd, POLLIN);
    watch_set(&supervisor->loop, &deadline->wall_alarm.watch, deadline->wall_alarm.fd, POLLIN);
    wakeup_set_alarm(deadline->boot_alarm.fd,
                     idle_first ? deadline->last_use_ms + deadline->idle_ms : deadline->expires_ms);
    wakeup_set_alarm(deadline->wall_alarm.fd, (uint64_t)supervisor->record.expires_at_ms);
}

void deadline_note_use(struct supervisor *supervisor)
{
    if (supervisor->deadline.idle_ms && !supervisor->deadline.paused_ms)
        supervisor->deadline.last_use_ms = clock_boot_ms();
}

static bool in_use(const struct supervisor *supervisor)
{
    for (const struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection->purpose == PURPOSE_FILES || connection->caller.job)
            return true;
    return exec_table_count_running(supervisor) > 0 ||
           (supervisor->keeper && port_connections_exist(supervisor->keeper));
}

static void expire(struct supervisor *supervisor, const char *cause)
{
    struct deadline *deadline = &supervisor->deadline;
    watch_stop(&deadline->boot_alarm.watch);
    watch_stop(&deadline->wall_alarm.watch);
    if (deadline->paused_ms)
        supervisor_end(supervisor, STATE_EXPIRED, ACTOR_AUTOMATION, "it was paused for as long as it may be");
    else if (deadline->pause && !supervisor->ending && life_left_ms(supervisor, clock_boot_ms()))
        deadline->pause(supervisor, cause);
    else
        supervisor_end(supervisor, STATE_EXPIRED, ACTOR_AUTOMATION, cause);
}

static void on_alarm(void *owner, short revents)
{
    struct supervisor *supervisor = owner;
    struct deadline *deadline = &supervisor->deadline;
    char idle[QUANTITY_TEXT_SIZE];
    char cause[sizeof("it was idle for ") + QUANTITY_TEXT_SIZE];
    (void)revents;
    if (in_use(supervisor))
        deadline_note_use(supervisor);
    text_print(cause, sizeof(cause), "it was idle for %s", format_duration(deadline->idle_ms, idle));
    if (clock_boot_ms() >= deadline->expires_ms || clock_wall_ms() >= supervisor->record.expires_at_ms)
        expire(supervisor, "its TTL ran out");
    else if (deadline->idle_ms && !deadline->paused_ms && clock_boot_ms() - deadline->last_use_ms >= deadline->idle_ms)
        expire(supervisor, cause);
    else
        set_alarms(supervisor);
}

static int resolve_ttl(const struct supervisor *supervisor, uint64_t requested_ms, uint64_t *ttl_ms,
                       cordon_error *error)
{
    int status = profile_choose_ttl(supervisor->policy->profile, requested_ms, ttl_ms, error);
    if (status == 0 && *ttl_ms > MAX_TTL_MS)
        return fail(error, CORDON_ERROR_LIMIT, "the TTL is above the maximum of %d days", MAX_TTL_DAYS);
    return status;
}

int deadline_resolve(struct supervisor *supervisor, cordon_error *error)
{
    const struct profile *profile = supervisor->policy->profile;
    supervisor->deadline.idle_ms = profile ? profile->ttl.idle_ms : 0;
    return resolve_ttl(supervisor, supervisor->policy->ttl_ms, &supervisor->deadline.ttl_ms, error);
}

static int open_alarm(struct supervisor *supervisor, struct deadline_alarm *alarm, enum alarm_clock clock,
                      cordon_error *error)
{
    *alarm = (struct deadline_alarm){
        .fd = wakeup_open_alarm(clock),
        .watch = { .ready = on_alarm, .owner = supervisor },
    };
    return alarm->fd < 0 ? fail_errno(error, "make a timer for the TTL") : 0;
}

int deadline_start(struct supervisor *supervisor, cordon_error *error)
{
    struct deadline *deadline = &supervisor->deadline;
    if (open_alarm(supervisor, &deadline->boot_alarm, ALARM_BOOT_CLOCK, error) < 0 ||
        open_alarm(supervisor, &deadline->wall_alarm, ALARM_WALL_CLOCK, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    deadline->began_ms = deadline->last_use_ms = clock_boot_ms();
    deadline->expires_ms = deadline->began_ms + deadline->ttl_ms;
    supervisor->record.expires_at_ms = clock_wall_ms() + (int64_t)deadline->ttl_ms;
    set_alarms(supervisor);
    return reachability_set_deadline(supervisor, deadline->ttl_ms, error);
}

int deadline_extend(struct supervisor *supervisor, uint64_t ttl_ms, const char *actor, cordon_error *error)
{
    struct deadline *deadline = &supervisor->deadline;
    int status = resolve_ttl(supervisor, ttl_ms, &ttl_ms, error);
    if (status < 0)
        return status;
    uint64_t now_ms = clock_boot_ms();
    if (deadline->paused_ms) {
        if ((status = record_update_time_left(supervisor, ttl_ms, actor, error)) < 0)
            return status;
        deadline->left_ms = ttl_ms;
        deadline->last_use_ms = deadline->paused_ms;
        return 0;
    }
    bool cut = ttl_ms > life_left_ms(supervisor, now_ms);
    ttl_ms = shorter(ttl_ms, life_left_ms(supervisor, now_ms));
    int64_t expires_at_ms = clock_wall_ms() + (int64_t)ttl_ms;
    if ((status = reachability_set_deadline(supervisor, ttl_ms, error)) < 0 ||
        (status = record_update_expiry(supervisor, expires_at_ms, actor, error)) < 0)
        return status;
    deadline->expires_ms = now_ms + ttl_ms;
    deadline->last_use_ms = now_ms;
    set_alarms(supervisor);
    return cut;
}

static int plan_change(struct supervisor *supervisor, uint64_t wanted_ms, struct deadline_change *change,
                       cordon_error *error)
{
    change->now_ms = clock_boot_ms();
    change->expires_in_ms =
        shorter(wanted_ms, shorter(life_left_ms(supervisor, change->now_ms), reachability_life_left_ms(supervisor)));
    change->expires_at_ms = clock_wall_ms() + (int64_t)change->expires_in_ms;
    return reachability_set_deadline(supervisor, change->expires_in_ms, error);
}

/* One whose TTL has run out gets the whole of it again. */
int deadline_plan_pause(struct supervisor *supervisor, struct deadline_change *change, cordon_error *error)
{
    const struct deadline *deadline = &supervisor->deadline;
    int status = plan_change(supervisor, MAX_PAUSE_MS, change, error);
    bool has_run_out = change->now_ms >= deadline->expires_ms || clock_wall_ms() >= supervisor->record.expires_at_ms;
    change->left_ms = has_run_out ? deadline->ttl_ms : deadline->expires_ms - change->now_ms;
    return status;
}

int deadline_plan_resume(struct supervisor *supervisor, struct deadline_change *change, cordon_error *error)
{
    change->left_ms = 0;
    return plan_change(supervisor, supervisor->deadline.left_ms, change, error);
}

void deadline_apply(struct supervisor *supervisor, const struct deadline_change *change)
{
    struct deadline *deadline = &supervisor->deadline;
    if (deadline->paused_ms) {
        uint64_t idle_ms = deadline->paused_ms - deadline->last_use_ms;
        deadline->last_use_ms = change->now_ms - (supervisor->pause.is_automatic ? 0 : idle_ms);
    } else if (in_use(supervisor)) {
        deadline->last_use_ms = change->now_ms;
    }
    deadline->paused_ms = change->left_ms ? change->now_ms : 0;
    deadline->left_ms = change->left_ms;
    deadline->expires_ms = change->now_ms + change->expires_in_ms;
    supervisor->record.expires_at_ms = change->expires_at_ms;
    set_alarms(supervisor);
}

void deadline_withdraw(struct supervisor *supervisor)
{
    uint64_t expires_ms = supervisor->deadline.expires_ms;
    reachability_set_deadline(supervisor, expires_ms - shorter(clock_boot_ms(), expires_ms), NULL);
}
