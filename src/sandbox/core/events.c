#include "sandbox/core/events.h"

#include "base/scope.h"
#include "os/clock.h"
#include "sandbox/core/run_record.h"
#include "store/event_log.h"
#include "store/store.h"

enum { MAX_UNWRITTEN = 4096, MAX_DENIALS = 500, BATCH_MS = 50 };

static int write_events(struct store *store, struct keeper *keeper, cordon_error *error)
{
    const char *id = keeper->plan->id;
    int status = run_record_write(store, keeper, error);
    for (size_t i = 0; status >= 0 && i < json_array_size(keeper->events.unwritten); i++) {
        const json_t *event = json_array_get(keeper->events.unwritten, i);
        status = event_log_add(store, id, json_member_text(event, "name"), json_member_text(event, "actor"),
                               json_member_text(event, "detail"), error);
        if (status > 0)
            status = store_backdate(store, id, json_integer_value(json_object_get(event, "time_ms")), error);
    }
    return status < 0 ? status : 0;
}

static void on_retry(void *keeper)
{
    events_flush(keeper);
}

static void schedule(struct keeper *keeper)
{
    keeper->events.retry.due = on_retry;
    keeper->events.retry.owner = keeper;
    timer_start(keeper->loop, &keeper->events.retry, BATCH_MS);
}

/* False if another writer is in the way. Nothing else is likely to pass, so the events are then dropped. */
static bool flush_within(struct keeper *keeper, uint64_t patience_ms)
{
    cordon_error cause = { 0 };
    timer_stop(&keeper->events.retry);
    if (!keeper->events.unwritten)
        return true;
    if (run_record_transact(keeper, write_events, patience_ms, &cause) == -CORDON_ERROR_TIMEOUT)
        return false;
    json_decref(take_pointer(&keeper->events.unwritten));
    return true;
}

void events_flush(struct keeper *keeper)
{
    if (!flush_within(keeper, 0))
        schedule(keeper);
}

void events_add(struct keeper *keeper, const char *name, const char *actor, const char *detail)
{
    struct events *events = &keeper->events;
    if (!run_record_id(keeper) || json_array_size(events->unwritten) == MAX_UNWRITTEN)
        return;
    if (!events->unwritten) {
        events->unwritten = json_array();
        schedule(keeper);
    }
    json_array_append_new(events->unwritten, json_pack("{ss ss? so sI}", "name", name, "actor", actor, "detail",
                                                       json_text(detail), "time_ms", (json_int_t)clock_wall_ms()));
}

void events_add_denial(struct keeper *keeper, const char *text)
{
    struct strings *denials = &keeper->events.denials;
    if (denials->count > MAX_DENIALS || strings_contain(denials, text))
        return;
    strings_add(denials, text);
    events_add(keeper, EVENT_DENIED, RECORD_ACTOR_AUTOMATION,
               denials->count > MAX_DENIALS ? "further denials are only in the commands' results" : text);
}

void events_close(struct keeper *keeper)
{
    flush_within(keeper, RUN_RECORD_PATIENCE_MS);
    strings_free(&keeper->events.denials);
    json_decref(take_pointer(&keeper->events.unwritten));
}
