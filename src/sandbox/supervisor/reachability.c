#include "sandbox/supervisor/reachability.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/wait.h"
#include "protocol/tunnel.h"
#include "sandbox/supervisor/connection.h"

#include <fcntl.h>

enum { LOOK_MS = 250, DESTROY_PATIENCE_MS = 5000 };

/* The process keeps one sandbox. */
static struct {
    struct watch watch;
    struct timer look;
    uint64_t since_ms;
    int remains;
} outage;

static const struct reachability *reachability_of(const struct resident *resident)
{
    return resident->keeper ? resident->keeper->instance.reachability : NULL;
}

int reachability_check(const struct resident *resident, cordon_error *error)
{
    if (!reachability_is_lost(reachability_of(resident)))
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE,
                "sandbox %s is out of reach, and may still be running: Cordon keeps trying to reach it",
                resident->record.id);
}

/* A command whose caller has left is killed, once that can be done. */
static void release_callers(struct resident *resident)
{
    cordon_error cause;
    if (reachability_check(resident, &cause) == 0)
        return;
    for (struct connection *connection = resident->connections; connection; connection = connection->next) {
        struct caller *caller = &connection->caller;
        if (!caller->job)
            continue;
        job_drop_streams(caller->job);
        channel_post_error(caller->channel, CALLER_FAILED, caller->request_id, &cause);
        caller_leave(caller);
    }
}

/* For `list`, which asks no keeper. */
static void note_in_record(struct resident *resident, bool lost)
{
    AUTO_STORE struct store *store = store_open(NULL);
    ledger_detail(resident, RECORD_OUT_OF_REACH, json_boolean(lost));
    if (store)
        store_describe(store, &resident->record, NULL);
}

static void on_look(void *owner)
{
    struct resident *resident = owner;
    const struct reachability *reachability = reachability_of(resident);
    if (!reachability_is_lost(reachability)) {
        note_in_record(resident, false);
        watch_set(&resident->loop, &outage.watch, reachability->lost, POLLIN);
        return;
    }
    if (clock_now_ms() - outage.since_ms >= reachability->patience_ms)
        release_callers(resident);
    timer_start(&resident->loop, &outage.look, LOOK_MS);
}

static void on_lost(void *owner, short revents)
{
    (void)revents;
    watch_stop(&outage.watch);
    outage.since_ms = clock_now_ms();
    note_in_record(owner, true);
    on_look(owner);
}

void reachability_watch(struct resident *resident)
{
    const struct reachability *reachability = reachability_of(resident);
    if (!reachability)
        return;
    ledger_detail(resident, reachability->kind, json_incref(reachability->address));
    outage.watch = (struct watch){ .ready = on_lost, .owner = resident };
    outage.look = (struct timer){ .due = on_look, .owner = resident };
    watch_set(&resident->loop, &outage.watch, reachability->lost, POLLIN);
}

int reachability_set_deadline(struct resident *resident, uint64_t left_ms, cordon_error *error)
{
    struct keeper *keeper = resident->keeper;
    return reachability_of(resident)
               ? keeper->provider->remote->set_deadline(&keeper->instance, left_ms ? left_ms : 1, error)
               : 0;
}

/* Whoever asked for the end is told that it is pending, and the record stays at `destroying`. */
static void await(struct resident *resident, bool (*condition)(const struct resident *))
{
    cordon_error cause;
    error_set(&cause, CORDON_ERROR_UNAVAILABLE,
              "sandbox %s is out of reach, and so not gone yet: Cordon destroys it as soon as it can be reached",
              resident->record.id);
    for (uint64_t told_ms = clock_now_ms(); !resident_await(resident, condition, LOOK_MS);) {
        if (clock_now_ms() - told_ms < DESTROY_PATIENCE_MS)
            continue;
        told_ms = clock_now_ms();
        for (struct connection *connection = resident->connections; connection; connection = connection->next) {
            if (connection->purpose != PURPOSE_DESTROY)
                continue;
            connection->purpose = PURPOSE_ANY;
            connection_fail(connection, &cause);
        }
    }
}

static bool never(const struct resident *resident)
{
    (void)resident;
    return false;
}

static bool is_in_reach(const struct resident *resident)
{
    return resident->keeper->lost || !reachability_is_lost(reachability_of(resident));
}

int reachability_await_reach(struct resident *resident)
{
    struct keeper *keeper = resident->keeper;
    cordon_error cause;
    if (!reachability_of(resident))
        return -1;
    /* The answer shows that it is in reach, and the teardown may then outlast the TTL. Nobody waits for a sandbox that
     * never was ready. */
    while (record_reachable(&resident->record) && !keeper->lost &&
           keeper->provider->remote->set_deadline(&keeper->instance, 0, &cause) == -CORDON_ERROR_UNAVAILABLE) {
        resident_await(resident, never, LOOK_MS); /* so that callers are heard */
        await(resident, is_in_reach);
    }
    watch_stop(&outage.watch);
    timer_stop(&outage.look);
    if (outage.since_ms)
        ledger_detail(resident, RECORD_OUT_OF_REACH, json_false());
    return record_reachable(&resident->record) ? fcntl(reachability_of(resident)->remains, F_DUPFD_CLOEXEC, 3) : -1;
}

static bool is_removed(const struct resident *resident)
{
    (void)resident;
    return wait_ready(outage.remains, POLLHUP, 0);
}

void reachability_await_removal(struct resident *resident, int remains)
{
    outage.remains = remains;
    if (remains >= 0)
        await(resident, is_removed);
    close_fd(&outage.remains);
}
