#include "sandbox/supervisor/reachability.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/wait.h"
#include "sandbox/supervisor/record_updates.h"

#include <fcntl.h>

enum { RECHECK_MS = 250, DESTROY_TIMEOUT_MS = 5000 };

static const struct reachability *reachability_of(const struct supervisor *supervisor)
{
    return supervisor->keeper ? supervisor->keeper->instance.reachability : NULL;
}

/* A command whose caller has left is killed, once that can be done. */
static void release_callers(struct supervisor *supervisor)
{
    cordon_error cause;
    if (supervisor_check_reachable(supervisor, &cause) == 0)
        return;
    for (struct connection *connection = supervisor->connections; connection; connection = connection->next) {
        struct caller *caller = &connection->caller;
        if (!caller->job)
            continue;
        job_drop_streams(caller->job);
        channel_post_error(caller->channel, CALLER_FAILED, caller->request_id, &cause);
        caller_leave(caller);
    }
}

/* For `list`, which reads only records. */
static void note_in_record(struct supervisor *supervisor, bool lost)
{
    AUTO_STORE struct store *store = store_open(NULL);
    record_update_detail(supervisor, RECORD_UNREACHABLE, json_boolean(lost));
    if (store)
        store_set_details(store, &supervisor->record, NULL);
}

static void on_recheck(void *owner)
{
    struct supervisor *supervisor = owner;
    const struct reachability *reachability = reachability_of(supervisor);
    if (!reachability_is_lost(reachability)) {
        note_in_record(supervisor, false);
        watch_set(&supervisor->loop, &supervisor->outage.watch, reachability->lost, POLLIN);
        return;
    }
    if (clock_now_ms() - supervisor->outage.since_ms >= reachability->patience_ms)
        release_callers(supervisor);
    timer_start(&supervisor->loop, &supervisor->outage.recheck, RECHECK_MS);
}

static void on_lost(void *owner, short revents)
{
    struct supervisor *supervisor = owner;
    (void)revents;
    watch_stop(&supervisor->outage.watch);
    supervisor->outage.since_ms = clock_now_ms();
    note_in_record(supervisor, true);
    on_recheck(supervisor);
}

void reachability_watch(struct supervisor *supervisor)
{
    const struct reachability *reachability = reachability_of(supervisor);
    if (!reachability)
        return;
    record_update_detail(supervisor, reachability->kind, json_incref(reachability->address));
    supervisor->outage.watch = (struct watch){ .ready = on_lost, .owner = supervisor };
    supervisor->outage.recheck = (struct timer){ .due = on_recheck, .owner = supervisor };
    watch_set(&supervisor->loop, &supervisor->outage.watch, reachability->lost, POLLIN);
}

int reachability_set_deadline(struct supervisor *supervisor, uint64_t left_ms, cordon_error *error)
{
    struct keeper *keeper = supervisor->keeper;
    return reachability_of(supervisor)
               ? keeper->provider->remote->set_deadline(&keeper->instance, left_ms ? left_ms : 1, error)
               : 0;
}

uint64_t reachability_life_left_ms(const struct supervisor *supervisor)
{
    const struct keeper *keeper = supervisor->keeper;
    return reachability_of(supervisor) ? keeper->provider->remote->life_left_ms(&keeper->instance) : UINT64_MAX;
}

/* Whoever asked for the end is told that it is pending, and the record stays at `destroying`. */
static void await(struct supervisor *supervisor, bool (*condition)(const struct supervisor *))
{
    cordon_error cause;
    error_set(&cause, CORDON_ERROR_UNAVAILABLE,
              "sandbox %s is out of reach, and so not gone yet: Cordon destroys it as soon as it can be reached",
              supervisor->record.id);
    for (uint64_t told_ms = clock_now_ms(); !supervisor_await(supervisor, condition, RECHECK_MS);) {
        if (clock_now_ms() - told_ms < DESTROY_TIMEOUT_MS)
            continue;
        told_ms = clock_now_ms();
        for (struct connection *connection = supervisor->connections; connection; connection = connection->next) {
            if (connection->purpose != PURPOSE_DESTROY)
                continue;
            connection->purpose = PURPOSE_ANY;
            connection_fail(connection, &cause);
        }
    }
}

static bool never(const struct supervisor *supervisor)
{
    (void)supervisor;
    return false;
}

static bool is_in_reach(const struct supervisor *supervisor)
{
    return supervisor->keeper->lost || !reachability_is_lost(reachability_of(supervisor));
}

int reachability_await_reach(struct supervisor *supervisor)
{
    struct keeper *keeper = supervisor->keeper;
    cordon_error cause;
    if (!reachability_of(supervisor))
        return -1;
    /* The answer shows that it is in reach, and the teardown may then outlast the TTL. Nobody waits for a sandbox that
     * never was ready. */
    while (record_reachable(&supervisor->record) && !keeper->lost &&
           keeper->provider->remote->set_deadline(&keeper->instance, 0, &cause) == -CORDON_ERROR_UNAVAILABLE) {
        supervisor_await(supervisor, never, RECHECK_MS); /* so that callers are heard */
        await(supervisor, is_in_reach);
    }
    watch_stop(&supervisor->outage.watch);
    timer_stop(&supervisor->outage.recheck);
    if (supervisor->outage.since_ms)
        record_update_detail(supervisor, RECORD_UNREACHABLE, json_false());
    return record_reachable(&supervisor->record) ? fcntl(reachability_of(supervisor)->remains, F_DUPFD_CLOEXEC, 3) : -1;
}

static bool is_removed(const struct supervisor *supervisor)
{
    return wait_ready(supervisor->outage.remains, POLLHUP, 0);
}

void reachability_await_removal(struct supervisor *supervisor, int remains)
{
    supervisor->outage.remains = remains;
    if (remains >= 0)
        await(supervisor, is_removed);
    close_fd(&supervisor->outage.remains);
}
